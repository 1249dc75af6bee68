// Audio as 16-bit mono samples at the server's rate: reading it, writing it and playing it.

import {RATE} from "./server.js";

const MOST_BYTES = 200e6, MOST_SECONDS = 3600;

export const pcm = floats => new Int16Array(floats.map(sample => Math.min(Math.max(Math.round(sample * 32768), -32768), 32767)));
export const clip = (samples, {start, end}) => samples.slice(Math.round(start * RATE), Math.round(end * RATE));

export async function samplesOf(file) {
  const tooLong = new Error(`${file.name} is past the limit of 200 MB or one hour.`);
  if (file.size > MOST_BYTES) throw tooLong;
  const audio = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(await file.arrayBuffer()).catch(() => {
    throw new Error(`This browser cannot read ${file.name} as audio.`);
  });
  if (audio.duration > MOST_SECONDS) throw tooLong;
  const channels = Array.from({length: audio.numberOfChannels}, (_, index) => audio.getChannelData(index));
  return pcm(channels[0].map((_, at) => channels.reduce((sum, channel) => sum + channel[at], 0) / channels.length));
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
