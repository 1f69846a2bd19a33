// The instance's REST API, and what it answers.

/**
 * @typedef {{node: string, release: string, admin: boolean, instance: boolean}} Session
 * @typedef {{id: number, name: string, state: string, node: string | null, workers: number, elastic?: boolean,
 *   version: number, running_version?: number, restarts: number, submitted: string, error: string | null,
 *   sampled: boolean}} Job
 * @typedef {{name: string, kind: string, regions: number[], reason: string,
 *   source: {file: string, line: number, text: string} | null, outputs: {stream: string, type: string}[]}} Operator
 * @typedef {{operators: Operator[], composites: {name: string}[], edges: {stream: string, to: string}[],
 *   views: {name: string, stream: string, attributes: string[]}[]}} Graph
 * @typedef {{name: string, kind: string, composite: boolean, operators: string[], x: number, y: number,
 *   width: number, height: number}} Box
 * @typedef {{boxes: Box[], arrows: {from: number, to: number, streams: string[], path: string, reversed: boolean}[]}} Layout
 * @typedef {{name: string, tuples_in: number, tuples_out: number, busy_seconds: number, queued: number,
 *   state_bytes: number, watermark_lag_seconds: number | null}} OperatorFigures
 * @typedef {{workers: number, checkpoint: number | null, checkpoint_age_seconds: number | null,
 *   operators: OperatorFigures[], streams: Record<string, number>, custom: Record<string, Record<string, number>>}} Figures
 */

/**
 * What a page is given. `signal` fires when it is left.
 * @typedef {{main: HTMLElement, session: Session, signal: AbortSignal}} Page
 */

const KEY = "splume-token";

/** @param {string | null} token */
export function setToken(token) {
  if (token === null) sessionStorage.removeItem(KEY);
  else sessionStorage.setItem(KEY, token.trim());
}

export const hasToken = () => sessionStorage.getItem(KEY) !== null;

/**
 * JSON, in which a whole number that a float cannot hold keeps its digits.
 * @param {string} text
 */
function parse(text) {
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const exact = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
  return /\d{16}/.test(text) ? JSON.parse(text, exact) : JSON.parse(text);
}

/**
 * @param {string} method
 * @param {string} path What follows `/v1/`.
 * @param {unknown} [body]
 * @returns {Promise<any>}
 */
export async function call(method, path, body) {
  // A header cannot hold every character, and no token has such a one.
  const headers = { authorization: `Bearer ${sessionStorage.getItem(KEY)?.replace(/[^\x21-\x7e]/g, "?")}` };
  const response = await fetch(`../v1/${path}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("splume does not answer");
  });
  const answer = parse(await response.text());
  if (!response.ok) throw new Error(answer.error, { cause: response.status });
  return answer;
}

/** @param {string} path */
export const get = (path) => call("GET", path);

/**
 * Shows what has gone wrong above the page, or with null, takes that away.
 * @param {unknown} error
 */
export function report(error) {
  const alert = /** @type {HTMLElement} */ (document.getElementById("alert"));
  alert.textContent = error instanceof Error ? error.message : "";
  alert.hidden = !error;
}

/**
 * A listener that does some work. Its button is off meanwhile.
 * @param {() => Promise<unknown>} work
 * @returns {EventListener}
 */
export function action(work) {
  return (event) => {
    event.preventDefault();
    const button = event instanceof SubmitEvent ? event.submitter : /** @type {HTMLElement} */ (event.currentTarget);
    if (button?.ariaDisabled === "true") return;
    button?.setAttribute("aria-disabled", "true");
    report(null);
    work().catch(report).finally(() => button?.removeAttribute("aria-disabled"));
  };
}

/**
 * Looks now, and again each second until `signal` fires.
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} look
 */
export async function poll(signal, look) {
  let hasFailed = false;
  while (!signal.aborted) {
    try {
      if (!document.hidden) await look();
      if (hasFailed) report(null);
      hasFailed = false;
    } catch (error) {
      if (!signal.aborted) report(error);
      hasFailed = true;
    }
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}
