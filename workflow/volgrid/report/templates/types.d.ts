// The types that the report page's modules share. Only the type checker reads this file.
// Fields in snake_case come as JSON from the Python code in report/page, which each type names.

/** An asset, estimator, horizon, model or view. See `SelectionOption` in selection_options.py. */
export interface Option {
  name: string;
  label: string;
  note?: string;
  colour?: string;
  is_portfolio?: boolean;
  is_compared?: boolean;
}

/** The kinds of option. A `Study` has a list for each kind. */
export type OptionKind = "asset" | "estimator" | "horizon" | "model" | "view";

/** The description of the study and of the page's layout. See `_study_json` in rendering.py. */
export interface Study extends Record<OptionKind, Option[]> {
  name: string;
  benchmark: string;
  /** "Day", "Hour" or "Period". */
  period: string;
  panels: Record<string, Omit<Panel, "key">>;
  /** Each table's columns, and whether its rows are stored in a payload for each asset. */
  tables: Record<string, { columns: Column[]; by_asset: boolean }>;
  /** By "estimator|horizon", the models that a chart shows at first. The recommended model comes first. */
  leading_models: Record<string, string[]>;
  /** The factor by which the logarithms in `BinnedLosses` are multiplied. */
  log_scale: number;
  /** A ranking leaves out an asset with less than this share of the median number of forecasts. */
  min_count_share: number;
  /** Each regime's dates, in words. */
  regimes: Record<string, string>;
  /** The words for each outcome of a test against the benchmark. */
  versus_benchmark: Record<string, string>;
}

/** What the reader has selected. Each value is the `name` of an option. */
export interface PageSelection {
  view: string;
  asset: string;
  /** The same as `asset` if that is a portfolio, and else null. */
  portfolio: string | null;
  estimator: string;
  horizon: string;
}

/** A block of a view. `PagePanel` in panels.py explains the fields. */
export interface Panel {
  /** Identifies the panel in the page and in its address, as in "risk-2". */
  key: string;
  kind: "text" | "tiles" | "table" | "span" | "pairs" | "regimes" | "intervals" | "lines";
  source: string;
  filtered_by: ("asset" | "portfolio" | "estimator" | "horizon")[];
  title: string;
  columns: string[];
  sort: string;
  initial_rows: number;
  filter_column: string;
  searchable: boolean;
  axis_title: string;
  empty_message: string;
  label_suffix: string;
  bar_column: string;
  compact: boolean;
}

/** Draws a panel again, after a change of dates, models, width or theme. */
export type Redraw = () => unknown;

/** A row of a table, by the names of its columns. A blank is null. */
export type Row = Record<string, any>;

/** A column of a table. See `Heading` in headings.py. */
export interface Column {
  name: string;
  heading: string;
  format: string;
  meaning: string;
}

/** A column with the function that turns its values into text. */
export interface FormattedColumn extends Column {
  toText: (value: any) => string;
}

/** Numbers with blanks. */
export type Values = (number | null)[];

export interface Line {
  /** A model, or else an outcome such as "return". */
  name: string;
  is_model: boolean;
  y: Values;
  /** The indices of the points at which the return breached this model's VaR. */
  breaches: number[];
}

/** A line chart. Its `lines` begin with the outcomes. See `Chart` in charts.py. */
export interface Chart {
  /** If `dated`, times as "YYYY-MM-DD" or "YYYY-MM-DD HH:MM". Otherwise numbers of periods from the origin. */
  x: any[];
  dated: boolean;
  lines: Line[];
  /** The lower and the upper edge of an interval, or nothing. */
  band: Values[];
  decimals: number;
  /** The number of points before some were dropped to keep the page small. */
  full_length: number;
  /** The index at which the test period begins, or 0. */
  test_start_index: number;
  note: string;
}

/** A chart whose lines, band and `x` (in seconds, if dated) are delta-encoded. See page_encoding.py. */
export interface EncodedChart extends Chart {
  x: number[];
}

/** One asset's losses, summed in bins of dates. See `_encode_losses` in date_ranking.py. */
export interface BinnedLosses {
  /** The index of each of its bins among the ranking's bins, delta-encoded. */
  bin_indices: number[];
  /** The number of forecasts in each bin. */
  counts: number[];
  /** By model, `log_scale` times the logarithm of each bin's sum. A rival's values are less the benchmark's. */
  log_sums: Record<string, Values>;
}

/** All assets' losses by date, for one estimator and horizon. See `_encode_ranking` in date_ranking.py. */
export interface EncodedDateRanking {
  /** The length of a bin. */
  bin_length: "day" | "week" | "month" | "year";
  /** The first and the last day of each bin, in delta-encoded seconds. */
  first: number[];
  last: number[];
  /** The assets and the models that the study's own ranking includes. */
  ranked_assets: string[];
  models: string[];
  assets: Record<string, BinnedLosses>;
  /** The chart of cumulative loss over all assets. */
  cumulative_loss: EncodedChart | null;
}

/** The colours of the light or the dark theme. */
export interface Theme {
  isDark: boolean;
  text: string;
  background: string;
  grid: string;
  /** The colour of a line that belongs to no model. */
  outcome: string;
  /** The shading of the test period. */
  shading: string;
}

/** A trace or a layout of plotly.js, whose reference manual lists their fields. */
export type PlotlyObject = Record<string, any>;

/** Builds a plotly figure in the colours of a theme. */
export type FigureBuilder = (theme: Theme) => { data: PlotlyObject[]; layout: PlotlyObject };

/** An element in which plotly has drawn, and which therefore emits plotly's events. */
export interface PlotElement extends HTMLDivElement {
  on(event: string, listener: (details: any) => void): void;
}

declare global {
  /** The part of plotly.js that the page uses. It exists once `loadPlotly` of payloads.js has finished. */
  const Plotly: {
    react(area: HTMLElement, data: PlotlyObject[], layout: PlotlyObject, config: PlotlyObject): Promise<unknown>;
    purge(area: HTMLElement): void;
    toImage(figure: ReturnType<FigureBuilder>, options: PlotlyObject): Promise<string>;
    Fx: { hover(area: HTMLElement, point: { xval: number }): void };
  };
}
