// The reader's place on the page: a panel, and how far past its top. It holds when panels above change their height.

const PAUSE = 150;
const headerBottom = () => document.querySelector("header").getBoundingClientRect().bottom;
const panelsInView = () => all(".view:not([hidden]) .panel:not([hidden])");

function currentPlace() {
  if (scrollY === 0) return null;
  const panel = panelsInView().find((own) => own.getBoundingClientRect().bottom > headerBottom());
  return panel ? `${panel.dataset.panel}~${Math.round(headerBottom() - panel.getBoundingClientRect().top)}` : null;
}

/** If the panel is hidden under this selection, the page stays where it is. */
function goToPlace(section) {
  const [key, past = -8] = inAddress().get("at")?.split("~") ?? [];
  const panel = panelsInView().find((own) => own.dataset.panel === key);
  if (!key) return scrollTo(0, 0);
  if (!panel || !Number.isFinite(+past)) return;
  const top = scrollY + panel.getBoundingClientRect().top - headerBottom() + +past;
  // A view that has become shorter must still reach that far.
  section.style.minHeight = `${top + innerHeight - section.offsetTop}px`;
  scrollTo(0, top);
}

/** A table that scrolls sideways cannot have sticky headings, so they are moved. */
function keepHeadingsInSight() {
  for (const head of all(".view:not([hidden]) thead")) {
    const { top, height } = head.parentElement.getBoundingClientRect();
    const shift = printing ? 0 : Math.min(headerBottom() - top, height - 2 * head.offsetHeight);
    head.style.transform = shift > 0 ? `translateY(${shift}px)` : "";
  }
}

function followScrolling() {
  let timer = null;
  const note = () => document.body.ariaBusy === "false" && !printing && remember({ at: currentPlace() });
  history.scrollRestoration = "manual";
  window.addEventListener("scroll", () => {
    keepHeadingsInSight();
    clearTimeout(timer);
    timer = setTimeout(note, PAUSE);
  });
  window.addEventListener("click", note, true);
  window.addEventListener("hashchange", () => clearTimeout(timer));
}
