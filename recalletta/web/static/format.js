const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
];

export const number = (n) => n.toLocaleString("en");
export const plural = (n, noun, many = `${noun}s`) => `${number(n)} ${n === 1 ? noun : many}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const clock = (at) => new Date(at).toLocaleTimeString([], { timeStyle: "short" });
export const moment = (at) =>
  new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** Of a moment, or of a day like 2026-03-14. */
export function day(at) {
  const date = new Date(at.length === 10 ? `${at}T12:00` : at);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString([], { day: "numeric", month: "short", year });
}

export function ago(at) {
  const seconds = (Date.now() - new Date(at)) / 1000;
  if (Math.abs(seconds) > 7 * 86400) return day(at);
  const unit = UNITS.find(([, length]) => seconds >= length);
  return unit ? `${Math.floor(seconds / unit[1])} ${unit[0]} ago` : "just now";
}

/** An address within the page. Empty parameters are left out. */
export function address(path, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, v]) => v)));
  return `#/${path}${query && "?"}${query}`;
}
