import { homedir } from "node:os";
import { basename, dirname, sep } from "node:path";
import { asArray, asObject, asString, isObject, mapValues } from "../../core/json.js";

/** `${KEY}`, `${env:KEY}`, `${input:key}`, `${KEY:-default}` and `{env:KEY}`. A second `$` before one keeps it as text. */
const VARIABLE = /(\$?)\$\{(?:(env|input|config|command):)?([\w./-]+?)(?::-([^}]*))?\}|\{env:(\w+)\}/g;
/** `$KEY`, which Gemini's configs use as the whole of a variable's value or a token. */
const BARE_VARIABLE = /^(\w+ )?\$([A-Z][A-Z0-9_]+)$/;
/** A shorter value would turn up in messages by chance. */
const SHORTEST_SECRET = 6;

export interface VariableScope {
  readonly folder: string;
  /** VS Code's `inputs`, whose defaults stand in for the prompt that capmesh cannot show. */
  readonly inputs: unknown;
}

/** Expands the variables in one part of a config, and keeps track of what it met. */
export class Expansion {
  /** The environment variables that were needed and not set. */
  readonly unset = new Set<string>();
  readonly secrets = new Set<string>();
  readonly #scope: VariableScope;

  constructor(scope: VariableScope) {
    this.#scope = scope;
  }

  /** What to tell the user, if any variable was not set. */
  get problem(): string | undefined {
    const names = [...this.unset];
    if (names.length === 0) return undefined;
    return names.length === 1
      ? `The variable ${names[0]} is not set.`
      : `The variables ${names.join(", ")} are not set.`;
  }

  expand<Value>(value: Value, allowBare = false): Value {
    if (typeof value === "string")
      return this.#expandText(allowBare ? value.replace(BARE_VARIABLE, "$1${$2}") : value) as Value;
    if (Array.isArray(value)) return value.map((item) => this.expand(item)) as Value;
    if (!isObject(value) || value instanceof URL) return value;
    return mapValues(value, (item, key) => this.expand(item, allowBare || key === "env" || key === "headers")) as Value;
  }

  keepSecret(value: string): void {
    if (value.length >= SHORTEST_SECRET) this.secrets.add(value);
  }

  #expandText(text: string): string {
    return text.replace(VARIABLE, (whole, escaped, kind, name: string | undefined, fallback, plainName: string) => {
      if (escaped) return whole.slice(1);
      if (name === undefined) return this.#fromEnvironment(plainName, undefined);
      if (kind === "input") return this.#fromInput(name);
      // Only VS Code knows its settings and commands. Sent on as text, one would fail in a way that is hard to trace.
      if (kind === "config" || kind === "command") return this.#fromEnvironment(`${kind}:${name}`, fallback);
      return (kind === undefined ? this.#builtIn(name) : undefined) ?? this.#fromEnvironment(name, fallback);
    });
  }

  #builtIn(name: string): string | undefined {
    const { folder } = this.#scope;
    const workspace = [".vscode", ".cursor"].includes(basename(folder)) ? dirname(folder) : folder;
    if (name === "workspaceFolder") return workspace;
    if (name === "workspaceFolderBasename") return basename(workspace);
    if (name === "userHome") return homedir();
    return name === "pathSeparator" || name === "/" ? sep : undefined;
  }

  /** `${input:api-key}` reads API_KEY. */
  #fromInput(id: string): string {
    const input = asArray(this.#scope.inputs).find((entry) => asObject(entry).id === id);
    const name = process.env[id] === undefined ? id.replace(/\W/g, "_").toUpperCase() : id;
    return this.#fromEnvironment(name, asString(asObject(input).default));
  }

  #fromEnvironment(name: string, fallback: string | undefined): string {
    const value = process.env[name];
    if (value) this.keepSecret(value);
    else if (value === undefined && fallback === undefined) this.unset.add(name);
    return value || (fallback ?? "");
  }
}
