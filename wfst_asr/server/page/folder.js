// The recordings as a zipped folder for `wfst-asr evaluate`.

import {packed, wav} from "./audio.js";

const FOLDER = "recordings";
const NOT_IN_A_WORD = /[^\p{L}\p{M}\p{N}_\u200c\u200d]+/gu;
const CRC_TABLE = Array.from({length: 256}, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = crc >>> 1 ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});
const crc32 = bytes => ~bytes.reduce((crc, byte) => crc >>> 8 ^ CRC_TABLE[(crc ^ byte) & 255], -1);

/** Stored as they are, and dated 1980. `unzip` takes their names as UTF-8 only if they are said to come from Unix. */
function zip(files) {
  const entries = [], index = [];
  let offset = 0;
  for (const [name, bytes] of files) {
    const shared = [[2, 20], [2, 0x800], [2, 0], [2, 0], [2, 33], [4, crc32(bytes)], [4, bytes.length], [4, bytes.length], [2, packed(name).length], [2, 0]];
    const header = packed("PK\x03\x04", ...shared, name);
    entries.push(header, bytes);
    index.push(packed("PK\x01\x02", [2, 0x314], ...shared, [2, 0], [2, 0], [2, 0], [4, 0o100644 << 16], [4, offset], name));
    offset += header.length + bytes.length;
  }
  const size = index.reduce((sum, part) => sum + part.length, 0);
  return [...entries, ...index, packed("PK\x05\x06", [4, 0], [2, files.length], [2, files.length], [4, size], [4, offset], [2, 0])];
}

/** Each of `recordings` has a name, samples and, if it is known, a label. */
export function folderOf(recordings) {
  const files = [], labels = [], taken = new Set();
  for (const {name, samples, label} of recordings) {
    const stem = [...name.normalize().replace(/\.\w+$/, "").replace(NOT_IN_A_WORD, "-").replace(/^-/, "")].slice(0, 60).join("") || "recording";
    let id = stem;
    for (let number = 2; taken.has(id.toLowerCase()); number++) id = `${stem}-${number}`;
    taken.add(id.toLowerCase());
    files.push([`${FOLDER}/${id}.wav`, wav(samples)]);
    if (label) labels.push(`${JSON.stringify({id, ...label})}\n`);
  }
  return zip([...files, [`${FOLDER}/labels.jsonl`, new TextEncoder().encode(labels.join(""))]]);
}
