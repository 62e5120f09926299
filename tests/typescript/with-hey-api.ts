import assert from "node:assert/strict";

import { client } from "./client/client.gen.js";
import { createJob, getChart, getJob, getTable, uploadDataset, uploadModel } from "./client/index.js";
import { baseUrl, file, hints, large, reading, small, table } from "./shared.js";

client.setConfig({ baseUrl });

const tree = { file: file("tree.skops"), ...hints };
const predictions = [
  [1, 0],
  [0, 1],
];
const { data: model } = await uploadModel({ body: { ...tree, records: [small, large], predictions }, throwOnError: true });
assert.deepEqual(model.features, hints.features);

await uploadModel({ body: { ...tree, records: [large], predictions: [[0, 1]] }, throwOnError: true });
const refused = await uploadModel({ body: { ...tree, records: [large], predictions: [[1, 0]] } });
assert.equal(refused.error?.type, "urn:explain:problem:model-data-mismatch");

const booster = { file: file("booster.json"), levels: { shop: ["a", "b"] }, missing: -999 };
const { data: boosted } = await uploadModel({ body: booster, throwOnError: true });
assert.deepEqual([boosted.hints.levels, boosted.hints.missing], [booster.levels, -999]);

const { data: dataset } = await uploadDataset({ body: { file: table, decimal: ",", ...reading }, throwOnError: true });
assert.equal(dataset.n_rows, 4);
assert.equal(dataset.columns[1].n_missing, 1);

const records = new File([JSON.stringify([small, large])], "records.json");
assert.equal((await uploadDataset({ body: { file: records } })).data?.n_rows, 2);

const inputs = { model_ids: [model.id], dataset_id: dataset.id, target: "sold" };
const expected = { [model.id]: { rows: [0, 3], predictions } };
const created = await createJob({ body: { ...inputs, expected, analysis: { method: "performance" } }, throwOnError: true });
const path = { job_id: created.data.id };
const { data: job } = await getJob({ path, headers: { prefer: "wait=60" }, throwOnError: true });
assert(job.result?.method === "performance", job.error?.detail);
assert.equal(job.result.models[0].metrics.accuracy, 1);
assert.deepEqual(job.expected[model.id].rows, [0, 3]);

const { data: chart } = await getChart({ path, throwOnError: true });
assert(chart.$schema.includes("vega-lite"));
const { data: picture } = await getChart({ path, query: { format: "png" } });
assert(picture instanceof Blob);
assert.equal(picture.type, "image/png");
const { data: csv } = await getTable({ path, throwOnError: true });
assert.match(csv, /accuracy/);

export function mistakes() {
  // @ts-expect-error: the method is missing
  createJob({ body: { ...inputs, analysis: { seed: 1 } } });
  // @ts-expect-error: the option is another method's
  createJob({ body: { ...inputs, analysis: { method: "shap", n_repeats: 2 } } });
  // @ts-expect-error: a path is no file
  uploadDataset({ body: { file: "houses.csv" } });
}
