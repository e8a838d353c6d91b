import type { Caller } from "../../core/caller.js";
import type { Fault } from "../../core/outcome.js";
import type { HeaderValues, UrlEndpoint } from "../../core/settings.js";
import { redact } from "../faults.js";

/** A shorter value, such as a version, is no secret, and would match by chance. */
const SHORTEST_SECRET = 8;

/** Header names and values by turns, as undici takes them. */
export type HeaderList = readonly string[];

export interface Challenge {
  readonly status: 401 | 403;
  /** The `WWW-Authenticate` header. */
  readonly header: string | undefined;
  /** What `headers` gave for the request that was refused. */
  readonly refused: HeaderList;
  /** The refusal as a fault. */
  readonly cause: Fault;
  /** False once the request has been sent again too often: only the reason is wanted. */
  readonly mayResend: boolean;
}

/** What each request tells a server about who sends it. */
export interface Credentials {
  /** Whether callers differ in what they send. It may turn true once the server has asked for a login. */
  readonly personal: boolean;
  headers(caller: Caller): HeaderList | Promise<HeaderList>;
  /** Resolves with nothing if `headers` now gives something better, else with the reason. Never rejects. */
  renew?(caller: Caller, challenge: Challenge): Promise<Fault | undefined>;
  close?(): Promise<void>;
}

export function authorizationIn(list: HeaderList): string | undefined {
  return list.find((_, index) => index % 2 === 1 && list[index - 1] === "authorization");
}

/** Some servers repeat the token that they refuse. */
export function withoutCredentials(text: string, list: HeaderList): string {
  const values = list.filter((_, index) => index % 2 === 1).map((value) => String(value).replace(/^\w+ /, ""));
  return redact(
    text,
    values.filter(({ length }) => length >= SHORTEST_SECRET),
  );
}

/** The config's headers, and Basic authentication for a URL that holds a user's name. */
export function configuredCredentials({ url, headers }: UrlEndpoint): Credentials {
  const { username, password } = new URL(url);
  const login = `${decodeURIComponent(username)}:${decodeURIComponent(password)}`;
  const fromUrl = username ? { authorization: `Basic ${Buffer.from(login).toString("base64")}` } : {};
  const listOf = (values: HeaderValues): HeaderList => {
    const lowerCased = Object.entries(values).map(([name, value]) => [name.toLowerCase(), value]);
    return Object.entries<string>({ ...fromUrl, ...Object.fromEntries(lowerCased) }).flat();
  };
  if (typeof headers === "function")
    return { personal: true, headers: async (caller) => listOf(await headers(caller)) };
  const list = listOf(headers);
  return { personal: false, headers: () => list };
}
