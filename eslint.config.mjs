// ESLint checks the JavaScript of the report page. Run it with `npm ci && npm run lint`.

import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";

export default defineConfig([
  {
    files: ["workflow/volgrid/report/templates/*.js"],
    extends: [js.configs.recommended],
    languageOptions: { globals: { ...globals.browser, Plotly: "readonly" } },
    rules: {
      // report/page/bundling.py joins the modules into one script, and understands only these forms.
      "no-restricted-syntax": [
        "error",
        {
          selector: [
            "ImportDeclaration[specifiers.length=0]",
            "ImportDefaultSpecifier",
            "ImportNamespaceSpecifier",
            "ImportExpression",
          ].join(", "),
          message: 'Write import { name } from "./file.js";',
        },
        {
          selector: [
            "ExportDefaultDeclaration",
            "ExportAllDeclaration",
            "ExportSpecifier",
            "ExportNamedDeclaration > ClassDeclaration",
            "ExportNamedDeclaration > VariableDeclaration:not([kind='const'][declarations.length=1])",
          ].join(", "),
          message: "Put export before a function or a single const.",
        },
      ],
    },
  },
]);
