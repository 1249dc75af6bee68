// The recordings as a zipped folder for `wfst-asr evaluate`.

import {clip, packed, wav} from "./audio.js";

const FOLDER = "recordings";
const CRC_TABLE = Array.from({length: 256}, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = crc >>> 1 ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});
const crc32 = bytes => ~bytes.reduce((crc, byte) => crc >>> 8 ^ CRC_TABLE[(crc ^ byte) & 255], -1);

/** Stored as they are, with UTF-8 names, and dated 1980. */
function zip(files) {
  const entries = [], index = [];
  let offset = 0;
  for (const [name, bytes] of files) {
    const shared = [[2, 20], [2, 0x800], [2, 0], [2, 0], [2, 33], [4, crc32(bytes)], [4, bytes.length], [4, bytes.length], [2, packed(name).length], [2, 0]];
    const header = packed("PK\x03\x04", ...shared, name);
    entries.push(header, bytes);
    index.push(packed("PK\x01\x02", [2, 20], ...shared, [2, 0], [2, 0], [2, 0], [4, 0], [4, offset], name));
    offset += header.length + bytes.length;
  }
  const size = index.reduce((sum, part) => sum + part.length, 0);
  return [...entries, ...index, packed("PK\x05\x06", [4, 0], [2, files.length], [2, files.length], [4, size], [4, offset], [2, 0])];
}

function labelOf({status, intent, slots, text} = {}) {
  if (status !== "ok") return {status: "no-match"};
  return intent || Object.keys(slots).length ? {intent, slots} : {text};
}

/** What the author typed is the label. Failing that, each utterance is saved with the result that it has now. */
function labelled({samples, said, results}) {
  if (said.trim()) return [[samples, {text: said}]];
  if (!results) return [[samples, null]];
  return results.length < 2 ? [[samples, labelOf(results[0])]] : results.map(result => [clip(samples, result), labelOf(result)]);
}

export function folderOf(recordings) {
  const files = [], labels = [], taken = new Set();
  for (const recording of recordings) {
    const stem = recording.name.replace(/\.\w+$/, "").replace(/[^\p{L}\p{N}_]+/gu, "-").replace(/^-/, "").slice(0, 80) || "recording";
    for (const [samples, label] of labelled(recording)) {
      let id = stem;
      for (let number = 2; taken.has(id.toLowerCase()); number++) id = `${stem}-${number}`;
      taken.add(id.toLowerCase());
      files.push([`${FOLDER}/${id}.wav`, wav(samples)]);
      if (label) labels.push(`${JSON.stringify({id, ...label})}\n`);
    }
  }
  return zip([...files, [`${FOLDER}/labels.jsonl`, packed(labels.join(""))]]);
}
