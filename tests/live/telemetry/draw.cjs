// Prints, as JSON by panel title, the lines that Grafana would draw: draw.cjs DASHBOARD ANSWERS.
// ANSWERS holds Prometheus's result for each query, by panel title and letter. NODE_PATH must lead to the packages.
//
// Grafana's own code makes the tables, transforms them, applies the overrides and formats the values. Two parts of
// Grafana are in no package, and are written here: its server's conversion of an answer, and its list of field options.
const fs = require("node:fs");
const { JSDOM } = require("jsdom");

globalThis.window = new JSDOM("", { url: "http://localhost" }).window;
globalThis.document = window.document;
globalThis.navigator ??= window.navigator;
const grafana = require("@grafana/data");
const { lastValueFrom } = require("rxjs");

const transformV2 = loadDataSource();
const theme = grafana.createTheme();
const fieldConfigRegistry = new grafana.Registry(fieldOptions);
grafana.standardTransformersRegistry.setInit(() => {
  const transformers = new Set(Object.values(grafana.standardTransformers));
  return [...transformers].map((transformer) => ({ id: transformer.id, transformation: () => transformer }));
});

/** The file asks for @grafana/runtime, but uses it only for exemplars. */
function loadDataSource() {
  const source = fs.readFileSync(`${process.env.NODE_PATH}/@grafana/prometheus/dist/cjs/result_transformer.cjs`);
  const exports = {};
  new Function("exports", "require", source)(exports, (name) => (name === "@grafana/runtime" ? {} : require(name)));
  return exports.transformV2;
}

function fieldOptions() {
  const option = (id, path, isCustom) => ({ id, path, isCustom, process: (value) => value, shouldApply: () => true });
  const standard = Object.values(grafana.FieldConfigProperty).map((id) => option(id, id, false));
  return [...standard, ...["cellOptions", "axisPlacement"].map((path) => option(`custom.${path}`, path, true))];
}

/** One frame for each series, or one empty frame. */
function framesOf({ refId, legendFormat }, result) {
  const frame = ({ metric, value: [seconds, value] }) => {
    const displayNameFromDS = legendFormat && grafana.renderLegendFormat(legendFormat, metric);
    const time = { name: "Time", type: "time", values: [seconds * 1000] };
    const number = { name: "Value", type: "number", labels: metric, config: { displayNameFromDS }, values: [+value] };
    return grafana.createDataFrame({ refId, fields: [time, number] });
  };
  return result.length > 0 ? result.map(frame) : [grafana.createDataFrame({ refId, fields: [] })];
}

async function dataOf(panel, answers) {
  const frames = panel.targets.flatMap((target) => framesOf(target, answers[`${panel.title} ${target.refId}`]));
  const { data } = transformV2({ data: frames }, { targets: panel.targets }, {});
  const transformations = panel.transformations ?? [];
  // Grafana passes over a transformation, matcher or option that it does not know. `get` throws.
  for (const { id } of transformations) grafana.standardTransformersRegistry.get(id);
  for (const { matcher, properties } of panel.fieldConfig.overrides) {
    grafana.fieldMatchers.get(matcher.id);
    for (const { id } of properties) fieldConfigRegistry.get(id);
  }
  const transformed = await lastValueFrom(grafana.transformDataFrame(transformations, data));
  return grafana.applyFieldOverrides({ ...context(panel), data: transformed, fieldConfigRegistry });
}

function context({ fieldConfig }) {
  return { fieldConfig, theme, timeZone: "utc", replaceVariables: (text) => text };
}

function colourName(colour) {
  const names = ["red", "green", "orange", "blue"];
  return names.find((name) => theme.visualization.getColorByName(name).toLowerCase() === colour?.toLowerCase());
}

function shown(display, isColoured) {
  const colour = isColoured && colourName(display.color);
  return grafana.formattedValueToString(display) + (colour ? ` (${colour})` : "");
}

function statLines(panel, data) {
  const values = grafana.getFieldDisplayValues({ ...context(panel), data, reduceOptions: panel.options.reduceOptions });
  const isNamed = panel.options.textMode === "value_and_name";
  return values.map(({ display }) => (isNamed && display.title ? `${display.title}: ` : "") + shown(display, true));
}

/** A table's rows. A chart's bars or points are given the same way, with the x axis first. */
function rowLines(panel, data) {
  if (data.every((frame) => frame.length === 0)) return [panel.fieldConfig.defaults.noValue ?? "No data"];
  if (data.length > 1) throw new Error(`${panel.title} has ${data.length} frames, and would show only one`);
  let [frame] = data;
  const names = frame.fields.map((field) => grafana.getFieldDisplayName(field, frame, data));
  if (panel.type === "barchart" && names[0] !== panel.options.xField) throw new Error(`${panel.title} has no x axis`);
  if (panel.type === "timeseries" && frame.fields[0].type !== "time") throw new Error(`${panel.title} has no time`);
  for (const { displayName, desc } of panel.options.sortBy ?? []) {
    frame = grafana.sortDataFrame(frame, names.indexOf(displayName), desc);
  }
  const cell = (field, row) => {
    const isColoured = field.config.custom?.cellOptions?.type === "color-text";
    return shown(field.display(field.values[row]), isColoured) + (field.config.links ? " (link)" : "");
  };
  const rows = Array.from({ length: frame.length }, (_, row) => frame.fields.map((field) => cell(field, row)));
  return [names, ...rows].map((cells) => cells.join(" | "));
}

async function main(dashboard, answers) {
  const drawn = {};
  for (const panel of dashboard.panels) {
    const data = await dataOf(panel, answers);
    drawn[panel.title] = panel.type === "stat" ? statLines(panel, data) : rowLines(panel, data);
  }
  console.log(JSON.stringify(drawn));
}

main(...process.argv.slice(2).map((file) => JSON.parse(fs.readFileSync(file))));
