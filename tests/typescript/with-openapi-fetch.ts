import assert from "node:assert/strict";

import createClient from "openapi-fetch";

import type { paths } from "./schema.js";
import { baseUrl, file, hints, large, reading, small, table } from "./shared.js";

const client = createClient<paths>({ baseUrl });

function bodySerializer(body: object): FormData {
  const form = new FormData();
  for (const [name, value] of Object.entries<unknown>({ ...body })) {
    form.set(name, value instanceof Blob || typeof value === "string" ? value : JSON.stringify(value));
  }
  return form;
}

const tree = { file: file("tree.skops"), ...hints };
const predictions = [
  [1, 0],
  [0, 1],
];
const { data: model } = await client.POST("/v1/models", {
  body: { ...tree, records: [small, large], predictions },
  bodySerializer,
});
assert(model);
assert.deepEqual(model.features, hints.features);

const refused = await client.POST("/v1/models", {
  body: { ...tree, records: [large], predictions: [[1, 0]] },
  bodySerializer,
});
assert.equal(refused.error?.type, "urn:explain:problem:model-data-mismatch");

const { data: dataset } = await client.POST("/v1/datasets", {
  body: { file: table, decimal: ",", ...reading },
  bodySerializer,
});
assert(dataset);
assert.equal(dataset.n_rows, 4);
assert.equal(dataset.columns[1].n_missing, 1);

const inputs = { model_ids: [model.id], dataset_id: dataset.id, target: "sold" };
const expected = { [model.id]: { rows: [0, 3], predictions } };
const created = await client.POST("/v1/jobs", { body: { ...inputs, expected, analysis: { method: "performance" } } });
assert(created.data, created.error?.detail);
const path = { job_id: created.data.id };
const { data: job } = await client.GET("/v1/jobs/{job_id}", { params: { path, header: { prefer: "wait=60" } } });
assert(job?.result?.method === "performance", job?.error?.detail);
assert.equal(job.result.models[0].metrics.accuracy, 1);
assert.deepEqual(job.expected[model.id].rows, [0, 3]);

const { data: chart } = await client.GET("/v1/jobs/{job_id}/chart", { params: { path } });
assert(typeof chart === "object");
assert(chart.$schema.includes("vega-lite"));
const { data: picture } = await client.GET("/v1/jobs/{job_id}/chart", {
  params: { path, query: { format: "png" } },
  parseAs: "blob",
});
assert.equal(picture?.type, "image/png");
const { data: csv } = await client.GET("/v1/jobs/{job_id}/table", { params: { path }, parseAs: "text" });
assert(csv?.includes("accuracy"));

export function mistakes() {
  // @ts-expect-error: the method is missing
  client.POST("/v1/jobs", { body: { ...inputs, analysis: { seed: 1 } } });
  // @ts-expect-error: the option is another method's
  client.POST("/v1/jobs", { body: { ...inputs, analysis: { method: "shap", n_repeats: 2 } } });
  // @ts-expect-error: the file is missing
  client.POST("/v1/datasets", { body: { name: "houses" } });
}
