// Help in task files. VS Code applies no JSON Schema to Markdown's frontmatter, so this reads the schema itself.

import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import type { Presence } from "./presence";
import { faultIn } from "./words";

interface Schema {
  description?: string;
  type?: string;
  enum?: string[];
  examples?: string[];
  anyOf?: Schema[];
  properties?: Record<string, Schema | undefined>;
}

const KEY = /^(\w+)\s*:/;

export function helpInTaskFiles(daemon: Daemon, presence: Presence): vscode.Disposable {
  const selector = { language: "markdown", scheme: "file" };
  const problems = vscode.languages.createDiagnosticCollection("runbell");

  async function keysAt(document: vscode.TextDocument, { line }: vscode.Position): Promise<Schema["properties"]> {
    const isTask =
      /\/\.runbell\/tasks\/[^/]+$/.test(document.uri.path) ||
      presence.view.tasks.some(({ path }) => path === document.uri.fsPath);
    if (!isTask || !presence.isLoaded) return undefined;
    const fences = document.getText(new vscode.Range(0, 0, line + 1, 0)).match(/^---\s*$/gm);
    const isInside = line > 0 && fences?.length === 1 && document.lineAt(0).text.startsWith("---");
    return isInside ? (await daemon.call<Schema>("GET", "/schema")).properties : undefined;
  }

  return vscode.Disposable.from(
    problems,
    presence.onChange(({ tasks }) => {
      problems.clear();
      for (const { path, error } of tasks) {
        if (path && error) problems.set(vscode.Uri.file(path), [problem(error)]);
      }
    }),
    vscode.languages.registerCompletionItemProvider(selector, {
      async provideCompletionItems(document, position) {
        const keys = (await keysAt(document, position)) ?? {};
        const typed = document.lineAt(position).text.slice(0, position.character);
        const key = KEY.exec(typed)?.[1];
        if (key)
          return valuesOf(keys[key]).map(
            (value) => new vscode.CompletionItem(value, vscode.CompletionItemKind.EnumMember),
          );
        return Object.entries(/^\w*$/.test(typed) ? keys : {}).map(([name, schema]) => {
          const item = new vscode.CompletionItem(
            { label: name, description: schema?.description },
            vscode.CompletionItemKind.Property,
          );
          item.insertText = `${name}: `;
          item.documentation = new vscode.MarkdownString(schema?.description);
          return item;
        });
      },
    }),
    vscode.languages.registerHoverProvider(selector, {
      async provideHover(document, position) {
        const key = KEY.exec(document.lineAt(position).text)?.[1];
        const description = key && (await keysAt(document, position))?.[key]?.description;
        return description ? new vscode.Hover(description) : undefined;
      },
    }),
  );
}

function valuesOf(schema?: Schema): string[] {
  const listed = schema?.enum ?? schema?.anyOf?.flatMap(valuesOf) ?? schema?.examples;
  return listed ?? (schema?.type === "boolean" ? ["true", "false"] : []);
}

function problem(error: string): vscode.Diagnostic {
  const { line, text } = faultIn(error);
  return Object.assign(new vscode.Diagnostic(new vscode.Range(line, 0, line, Number.MAX_SAFE_INTEGER), text), {
    source: "Runbell",
  });
}
