// Audio as 16-bit mono samples at the server's rate: reading it, writing it and playing it.

import {Line, RATE} from "./server.js";

const STEP_BYTES = 1e6;

export const pcm = floats => new Int16Array(floats.map(sample => Math.min(Math.max(Math.round(sample * 32768), -32768), 32767)));
export const clip = (samples, {start, end}) => samples.slice(Math.round(start * RATE), Math.round(end * RATE));

/** The server reads the file, so the page takes whatever `wfst-asr decode` does. */
export async function samplesOf(file) {
  const line = new Line(), blocks = [];
  const request = async message => {
    const reply = await line.request(message);
    if (reply.error) throw new Error(`${file.name}: ${reply.error.replace(/^audio: /, "")}`);
    return reply;
  };
  try {
    await request({file: file.size});
    for (let at = 0; at < file.size; at += STEP_BYTES) await request(new Uint8Array(await file.slice(at, at + STEP_BYTES).arrayBuffer()));
    for (let block; (block = (await request({next_block: 1})).pcm) !== null;) blocks.push(bytesOf(atob(block)));
  } finally {
    line.close();
  }
  if (!blocks.some(block => block.length)) throw new Error(`${file.name}: it has no sound in it`);
  return new Int16Array(await new Blob(blocks).arrayBuffer());
}

function bytesOf(text) {
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

/** Little-endian fields: [bytes, number] pairs, and strings. */
export const packed = (...fields) => Uint8Array.from(fields.flatMap(field => typeof field === "string"
  ? [...new TextEncoder().encode(field)]
  : Array.from({length: field[0]}, (_, index) => field[1] >>> 8 * index & 255)));

export function wav(samples) {
  const size = samples.byteLength, file = new Uint8Array(44 + size);
  file.set(packed("RIFF", [4, 36 + size], "WAVEfmt ", [4, 16], [2, 1], [2, 1], [4, RATE], [4, 2 * RATE], [2, 2], [2, 16], "data", [4, size]));
  file.set(new Uint8Array(samples.buffer, samples.byteOffset, size), 44);
  return file;
}

const player = new Audio();
let playing;

function stop() {
  player.pause();
  URL.revokeObjectURL(player.src);
  if (playing) playing.ariaPressed = "false";
  playing = null;
}

/** If its button is in that element. */
export const stopPlaying = within => within.contains(playing) && stop();

/** The button plays them, or stops them if it is playing already. */
export function toggle(button, samples) {
  const wasPlaying = playing === button;
  stop();
  if (wasPlaying) return;
  [playing, button.ariaPressed] = [button, "true"];
  player.src = URL.createObjectURL(new Blob([wav(samples)], {type: "audio/wav"}));
  player.play().catch(() => playing === button && stop());
}

player.onended = stop;
