// Calls to the service, and what the tab remembers.
import { useEffect, useState } from "./vendor/hooks.js";

const RETRY_MS = 1500, MOST_RECENT = 20;

export function recall(key, otherwise) {
  try {
    return JSON.parse(sessionStorage.getItem(key)) ?? otherwise;
  } catch {
    return otherwise;
  }
}

/** Whether there was room. An older value goes either way, since it would come back as the present one. */
export function keep(key, value) {
  try {
    sessionStorage.removeItem(key);
    sessionStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

/** State that outlives a reload, and ends with the tab. */
export function useKept(key, otherwise) {
  const [value, setValue] = useState(() => recall(key, otherwise));
  const change = (next) =>
    setValue((last) => {
      const own = typeof next === "function" ? next(last) : next;
      keep(key, own);
      return own;
    });
  return [value, change];
}

/** Tells the app whether the service is "up" or "down", or "locked" for want of the token. */
export const connection = new EventTarget();
const report = (state) => connection.dispatchEvent(new CustomEvent("state", { detail: state }));

export function unlock(token) {
  keep("token", token);
  connection.dispatchEvent(new Event("token"));
}

function until(signal, start) {
  return new Promise((resolve, reject) => {
    signal?.addEventListener("abort", () => reject(signal.reason), { once: true });
    start(resolve);
  });
}

/** Waits out a stopped server, a full queue and a wrong token. Any other refusal is thrown. */
export async function call(route, body, signal) {
  const isFile = body instanceof Blob;
  for (;;) {
    const token = recall("token", "");
    const headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json" };
    if (token) headers.Authorization = `Bearer ${token}`;
    const request = body === undefined ? {} : { method: "POST", body: isFile ? body : JSON.stringify(body) };
    let status = 0, answer = null;
    try {
      const response = await fetch(`v1/${route}`, { ...request, headers, signal, cache: "no-store" });
      const text = await response.text();
      status = response.status;
      answer = response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : null;
    } catch {
      signal?.throwIfAborted();
    }
    if (status === 401) {
      if (token !== recall("token", "")) continue;
      report(token ? "refused" : "locked");
      await until(signal, (go) => connection.addEventListener("token", go, { once: true }));
    } else if ([0, 429, 502, 503, 504].includes(status)) {
      report(status === 429 ? "up" : "down");
      await until(signal, (go) => setTimeout(go, RETRY_MS));
    } else {
      report("up");
      if (status === 200 && answer) return answer;
      throw new Error(answer?.detail ?? `The service answered with the status ${status}.`);
    }
  }
}

/** The one result for `body`, or nothing while that is null. An answer to an earlier body is only ever `last`. */
export function useResult(route, body) {
  const [turn, setTurn] = useState(0);
  const [held, setHeld] = useState([]); // So that an undo is instant.
  const key = body && JSON.stringify([body, turn]), known = held.find((one) => one.key === key);
  useEffect(() => {
    if (!key || known) return;
    const stop = new AbortController();
    const settle = (part) => stop.signal.aborted || setHeld((last) => [{ key, ...part }, ...last.slice(0, MOST_RECENT)]);
    call(route, body, stop.signal).then(
      (answer) => settle({ result: answer.results[0] }),
      (error) => settle({ error: error.message }),
    );
    return () => stop.abort();
  }, [key]);
  return { result: known?.result, error: known?.error, last: (known ?? held[0])?.result, isWaiting: Boolean(key) && !known, retry: () => setTurn(turn + 1) };
}
