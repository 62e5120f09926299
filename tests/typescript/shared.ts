// What the programs of both clients use. They run in a folder that holds the files which they upload.
import { readFileSync } from "node:fs";

export const baseUrl = process.argv[2];

export function file(name: string): File {
  return new File([readFileSync(name)], name);
}

// `tree.skops` was fitted on a bare array. It predicts the second class when the first column is above 1.
export const hints = { features: ["size", "age, in years"], classes: [false, true] };
export const small = { size: 0, "age, in years": 5 };
export const large = { size: 3, "age, in years": 5 };

export const table = new File(["0;5;False\n1;5;False\n2,5;-9;True\n3;5;True\n"], "houses.csv");
export const reading = {
  header_row: 0,
  total_row: false,
  column_names: ["size", "age, in years", "sold"],
  missing: ["-9"],
};
