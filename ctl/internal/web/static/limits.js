// Checks a field against the limits of its schema, which form.go shows beside it.

/**
 * @typedef {{type: string, format?: string, pattern?: string, minimum?: number, maximum?: number, exclusiveMinimum?: number,
 *   exclusiveMaximum?: number, minLength?: number, maxLength?: number, minItems?: number, maxItems?: number}} Limits
 */

/** @param {string} text */
const isDate = (text) => /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text);

/**
 * An example of each format that is checked, and its test.
 * @type {Map<string | undefined, [string, (text: string) => boolean]>}
 */
const formats = new Map([
  ["email", ["me@example.com", (text) => /^[^\s@]+@[^\s@]+$/.test(text)]],
  ["uri", ["https://example.com/", (text) => URL.canParse(text)]],
  ["date", ["2030-12-31", isDate]],
  [
    "date-time",
    ["2030-12-31T23:59:00Z", (text) => isDate(text.slice(0, 10)) && /^.{10}T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i.test(text)],
  ],
]);

/**
 * @param {number} amount
 * @param {string} unit
 */
function rangeFault(amount, unit, least = -Infinity, most = Infinity) {
  if (amount < least) return `Give at least ${least}${unit}.`;
  return amount > most ? `Give at most ${most}${unit}.` : "";
}

/**
 * @param {number} number
 * @param {Limits} limits
 */
function numberFault(number, { type, minimum, maximum, exclusiveMinimum, exclusiveMaximum }) {
  if (!type.includes("number") && !Number.isInteger(number)) return "Give a whole number.";
  if (typeof exclusiveMinimum === "number" && number <= exclusiveMinimum) return `Give more than ${exclusiveMinimum}.`;
  if (typeof exclusiveMaximum === "number" && number >= exclusiveMaximum) return `Give less than ${exclusiveMaximum}.`;
  return rangeFault(number, "", minimum, maximum);
}

/**
 * @param {string} text
 * @param {Limits} limits
 */
function textFault(text, { format, pattern, minLength, maxLength }) {
  const [example, fits] = formats.get(format) ?? [];
  if (fits && !fits(text)) return `Give this as ${format}, such as ${example}`;
  try {
    if (pattern && !new RegExp(pattern, "u").test(text)) return `This must match ${pattern}`;
  } catch {
    // A pattern in another dialect is left to the server.
  }
  return rangeFault([...text].length, " characters", minLength, maxLength);
}

/**
 * Text is read as mcpctl call reads it, which also reports a value of the wrong type.
 * @param {string} text
 * @param {Limits} limits
 */
function fault(text, limits) {
  try {
    /** @type {unknown} */
    const value = JSON.parse(text);
    if (typeof value === "number" && /number|integer/.test(limits.type)) return numberFault(value, limits);
    if (Array.isArray(value) && limits.type.includes("array")) return rangeFault(value.length, " items", limits.minItems, limits.maxItems);
    if (value === null && limits.type.includes("null")) return "";
  } catch {
    // It is plain text.
  }
  return limits.type.includes("string") ? textFault(text, limits) : "";
}

/**
 * Points out the first field that is wrong, if there is one.
 * @param {HTMLFormElement} form
 */
export function withinLimits(form) {
  for (const field of form.querySelectorAll("[data-limits]")) {
    /** @type {Limits} */
    const limits = JSON.parse(field.getAttribute("data-limits") ?? "");
    if (field instanceof HTMLSelectElement) {
      field.setCustomValidity(field.value && rangeFault(field.selectedOptions.length, " choices", limits.minItems, limits.maxItems));
    } else if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) {
      field.setCustomValidity(field.value && fault(field.value, limits));
    }
  }
  return form.reportValidity();
}
