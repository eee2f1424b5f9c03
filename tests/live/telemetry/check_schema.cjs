// Checks the dashboards in the given files against Grafana's own type definitions, and prints a line for each file:
// its faults, as JSON. NODE_PATH must lead to @grafana/schema, ts-json-schema-generator and ajv.
const fs = require("node:fs");
const Ajv = require("ajv");
const { createGenerator } = require("ts-json-schema-generator");

const types = `${process.env.NODE_PATH}/@grafana/schema/dist/types`;
const panelTypes = ["stat", "barchart", "table", "timeseries"];

function checker(file, type) {
  const schema = createGenerator({ path: `${types}/${file}`, skipTypeCheck: true }).createSchema(type);
  const validate = new Ajv({ strict: false, allErrors: true }).compile(schema);
  return (value) => (validate(value) ? [] : validate.errors.map((error) => `${type}${error.instancePath} ${error.message}`));
}

const checkDashboard = checker("raw/dashboard/x/types.gen.d.ts", "Dashboard");
const checkOptions = new Map(
  panelTypes.map((type) => [type, checker(`raw/composable/${type}/panelcfg/x/types.gen.d.ts`, "Options")]),
);

for (const file of process.argv.slice(2)) {
  const dashboard = JSON.parse(fs.readFileSync(file));
  const inPanels = dashboard.panels.flatMap(
    (panel) => checkOptions.get(panel.type)?.(panel.options) ?? [`unknown panel type ${panel.type}`],
  );
  console.log(JSON.stringify([...checkDashboard(dashboard), ...inPanels]));
}
