// The coloured copy of the text that lies under the text area, with the place of an error marked.

import {byId, element} from "./dom.js";

const [area, lines] = [byId("grammar"), byId("lines")];
const TOKEN = /(?<comment>(?:^|\s)(?:\/\/|\/\*).*|^\s*[#*].*)|(?<rule><[^<>]*>|\$[\w.-]+)|(?<tag>\{[^}]*\}?|->.*)|(?<keyword>^\s*(?:public|grammar|import|root|language)\b)/g;
let shown = [], fault = {};

function coloured(text) {
  const parts = [];
  let at = 0;
  for (const found of text.matchAll(TOKEN)) {
    parts.push(text.slice(at, found.index), element("span", Object.keys(found.groups).find(kind => found.groups[kind]), found[0]));
    at = found.index + found[0].length;
  }
  return [...parts, text.slice(at)];
}

/** The server counts characters, and JavaScript halves of some. */
const offsetOf = (text, column) => [...text].slice(0, Math.max(column - 1, 0)).join("").length;

function faulty(text) {
  if (!fault.column) return element("div", "faulty", coloured(text));
  const start = offsetOf(text, fault.column), [token] = text.slice(start).match(/^(<[^<>\s]*>|[\p{L}\p{N}$]+|.?)/u);
  return element("div", "faulty", coloured(text.slice(0, start)), element("mark", "", token), coloured(text.slice(start + token.length)));
}

/** Only the lines between the first and the last that differ are made again. */
export function showText(text, place = {}) {
  if (area.value !== text) area.value = text;
  const texts = text.split("\n");
  fault = {line: Math.min(place.line, texts.length), column: place.column};
  const wanted = texts.map((line, index) => index + 1 === fault.line ? `${line}\n${fault.column}` : line);
  let first = 0, last = 0;
  const most = Math.min(shown.length, wanted.length);
  while (first < most && shown[first] === wanted[first]) first++;
  while (first + last < most && shown.at(-1 - last) === wanted.at(-1 - last)) last++;
  for (const stale of [...lines.children].slice(first, shown.length - last)) stale.remove();
  const fresh = document.createDocumentFragment();
  for (let index = first; index < wanted.length - last; index++) {
    fresh.append(index + 1 === fault.line ? faulty(texts[index]) : element("div", "", coloured(texts[index])));
  }
  lines.insertBefore(fresh, lines.children[first] ?? null);
  shown = wanted;
  area.ariaInvalid = String(Boolean(fault.line));
}

export function goToFault() {
  const texts = area.value.split("\n");
  const at = texts.slice(0, fault.line - 1).reduce((sum, text) => sum + text.length + 1, 0) + offsetOf(texts[fault.line - 1], fault.column);
  area.focus({preventScroll: true});
  area.setSelectionRange(at, at);
  lines.children[fault.line - 1].scrollIntoView({block: "nearest"});
}

/** The browser scrolls to the caret before the copy has grown to hold what was pasted. */
export function showCaret() {
  const line = lines.children[area.value.slice(0, area.selectionEnd).split("\n").length - 1];
  if (line.offsetHeight < byId("editor").offsetHeight) line.scrollIntoView({block: "nearest"});
}

area.onscroll = () => { area.scrollTop = 0; };
