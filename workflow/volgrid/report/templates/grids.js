// Tables with a model in each row, against its rivals or against regimes.

const distinct = (rows, name) => [...new Set(rows.map((row) => row[name]))];

function drawPairs(box, panel, selection, rows) {
  for (const loss of distinct(rows, "loss")) {
    const tests = rows.filter((row) => row.loss === loss);
    const models = [...new Set([...distinct(tests, "model_a"), ...distinct(tests, "model_b")])];
    const byPair = new Map(tests.map((test) => [`${test.model_a}|${test.model_b}`, test]));
    const { head, body } = addFrame(box, panel);
    addHeader(head, "col", loss.toUpperCase());
    for (const model of models) addHeader(head, "col", label("model", model), "number");
    for (const model of models) {
      const line = add(body, "tr");
      addModel(addHeader(line, "row"), model);
      for (const rival of models) {
        const test = byPair.get(`${model}|${rival}`) ?? byPair.get(`${rival}|${model}`);
        const cell = add(line, "td", "", "number");
        if (!test || test.statistic === null) continue;
        const statistic = test.model_a === model ? test.statistic : -test.statistic;
        cell.append(statistic.toFixed(2));
        add(cell, "small", `p ${pValue(test.p_value)}`);
        add(cell, "small", `Holm ${pValue(test.p_holm)}`);
        if (test.p_value < SIZE) cell.classList.add(statistic < 0 ? "good" : "bad");
      }
    }
  }
  for (const note of distinct(rows, "note").filter(Boolean)) add(box, "p", `Blank: ${note}.`, "note");
  addRowsDownload(add(box, "div", "", "tools"), panel, selection, () => rows);
}

function drawRegimes(box, panel, selection, rows) {
  const { head, body } = addFrame(box, panel);
  addHeader(head, "col", "Model");
  const regimes = distinct(rows, "regime").map((name) => {
    const own = rows.filter((row) => row.regime === name);
    const header = addHeader(head, "col", name, "number");
    add(header, "small", study.regimes[name]);
    if ("n" in own[0]) add(header, "small", `${fixed(0)(Math.max(...own.map((row) => row.n)))} forecasts`);
    return { own, lowest: Math.min(...own.map((row) => row.loss_ratio ?? Infinity)) };
  });
  for (const model of distinct(rows, "model")) {
    const line = add(body, "tr");
    addModel(addHeader(line, "row"), model);
    for (const { own, lowest } of regimes) {
      const { loss_ratio: ratio = null, p_value: p = null } = own.find((row) => row.model === model) ?? {};
      const cell = add(line, "td", "", ratio === lowest ? "number good" : "number");
      if (ratio !== null) cell.append((ratio === lowest ? "★ " : "") + ratio.toFixed(3));
      if (p !== null) add(cell, "small", `p ${pValue(p)}`);
    }
  }
  addNotes(box, rows, (row) => row.regime);
  addRowsDownload(add(box, "div", "", "tools"), panel, selection, () => rows);
}
