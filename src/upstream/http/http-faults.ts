// What went wrong over HTTP, how far the request got, and the mend. Messages name the origin only: a URL's path and
// query can hold a key.
import { STATUS_CODES } from "node:http";
import type { PeerCertificate } from "node:tls";
import { type Fault, type FaultCode, fault } from "../../core/outcome.js";
import { excerpt } from "../../core/wording.js";
import type { ReceivedHeaders } from "../../wire/mcp/headers.js";
import { unreachable } from "../faults.js";
import { proxyVariable } from "./dispatcher.js";

/** Servers and proxies also give these after the work has begun. */
const MAY_HAVE_RUN = new Set([408, 409, 424, 499]);

type NetworkError = Error & {
  code?: string;
  syscall?: string;
  host?: string;
  address?: string;
  port?: number;
  socket?: { bytesRead?: number };
  cert?: PeerCertificate;
};

export function networkFault(origin: string, error: NetworkError, sent: boolean): Fault {
  const { code = "", syscall } = error;
  // Behind a proxy, undici wraps a certificate's error.
  if (code === "UND_ERR_PRX_TLS" && error.cause instanceof Error) return networkFault(origin, error.cause, sent);
  const reason = /^E[A-Z_]+$/.test(code) && !code.startsWith("ERR_") ? code : error.message.trim() || code;
  if (code === "ERR_TLS_CERT_ALTNAME_INVALID") {
    const names = error.cert?.subjectaltname ?? `CN=${error.cert?.subject?.CN}`;
    const mend = "Use one of those names in the URL, or set `tls.servername`.";
    return unreachable(`The certificate of ${origin} is for ${names}, not ${error.host}. ${mend}`, { step: "tls" });
  }
  if (/CERTIFICATE_REQUIRED|ALERT_(BAD_CERT|UNKNOWN_CA|HANDSHAKE)/.test(code)) {
    return unreachable(`${origin} refused the TLS handshake (${code}). Check \`tls.cert\` and \`tls.key\`.`, {
      step: "tls",
    });
  }
  if (sent) {
    // In TLS 1.3 the client's certificate is judged after the request has left, and some servers then just hang up.
    const mayWantCertificate = origin.startsWith("https:") && !error.socket?.bytesRead;
    const hint = mayWantCertificate
      ? " If that happens each time, it may want a client certificate: see `tls.cert`."
      : "";
    return unreachable(`The connection to ${origin} broke (${reason}).${hint}`, { delivery: "unknown" });
  }
  if (code === "UND_ERR_INVALID_ARG") return unreachable(`Cannot send the request: ${reason}.`, { step: "config" });
  const proxyStatus = /^Proxy response \((\d+)\)/.exec(error.message)?.[1];
  if (proxyStatus) {
    const mend = "Check HTTPS_PROXY and HTTP_PROXY, or name the host in NO_PROXY.";
    return unreachable(`The proxy answered ${proxyStatus} when asked for ${origin}. ${mend}`, { step: "tcp" });
  }
  if (syscall === "connect" && error.port === undefined) {
    const mend = "Check that the server runs, and the path in `socket` or `url`.";
    return unreachable(`Cannot connect to the Unix socket (${reason}). ${mend}`, {
      step: "tcp",
      detail: error.address,
    });
  }
  if (syscall === "getaddrinfo") {
    return unreachable(`The host of ${origin} was not found (${reason}). Check its name.${proxyHint()}`, {
      step: "dns",
    });
  }
  if (/CERT|SELF_SIGNED|UNABLE_TO_/.test(code)) {
    const mend = "If your own CA signed it, name that in `tls.ca`.";
    return unreachable(`The certificate of ${origin} is not trusted: ${error.message}. ${mend}`, { step: "tls" });
  }
  if (/^ERR_(O?SSL|TLS)|^EPROTO$/.test(code)) {
    return unreachable(`TLS with ${origin} failed (${code}). Check that it speaks https, and \`tls\`.`, {
      step: "tls",
    });
  }
  return unreachable(`Cannot connect to ${origin} (${reason}). Check that the server runs there.${proxyHint()}`, {
    step: "tcp",
  });
}

/** A proxy that cannot be reached fails just as the server would. */
function proxyHint(): string {
  const variable = proxyVariable();
  return variable ? ` ${variable} is set, so check the proxy too.` : "";
}

/** For any status but 2xx. */
export function statusFault(origin: string, status: number, headers: ReceivedHeaders, body: string): Fault {
  const said = `${origin} answered ${status} ${STATUS_CODES[status] ?? ""}`.trim();
  const refuse = (code: FaultCode, mend: string, details?: Partial<Fault>) =>
    fault(code, `${said}.${mend && ` ${mend}`}`, {
      status,
      detail: body.trim() === "" ? undefined : `It said: ${excerpt(body.trim())}`,
      retryAfterMs: retryAfterMsOf(headers["retry-after"]),
      ...details,
    });
  if (status >= 500 || MAY_HAVE_RUN.has(status)) return refuse("unavailable", "", { delivery: "unknown" });
  if (status === 429) return refuse("rate_limited", "");
  if (status === 413) return refuse("too_large", "Send less.");
  if (status === 401 || status === 403) return refuse("unavailable", "Check the credentials.", { step: "login" });
  if (status >= 400) return refuse("unavailable", "Check the URL.", { step: "handshake" });
  // 303 says that the request was carried out, and many servers say the same with 302.
  const delivery = status === 302 || status === 303 ? "unknown" : "unsent";
  const mend = "Only a 307 or 308 to the same origin is followed: put the final URL in the config.";
  return refuse("unavailable", mend, { delivery, detail: `It points to ${String(headers.location).split("?")[0]}` });
}

function retryAfterMsOf(header: string | string[] | undefined): number | undefined {
  if (typeof header !== "string") return undefined;
  const delayMs = /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isFinite(delayMs) ? Math.max(0, delayMs) : undefined;
}
