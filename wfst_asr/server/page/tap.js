// Runs on the audio thread, and passes the microphone's samples on, 80 ms at a time.

registerProcessor("tap", class extends AudioWorkletProcessor {
  held = [];

  process([[samples = []]]) {
    if (this.held.push(...samples) >= 1280) this.port.postMessage(Float32Array.from(this.held.splice(0)));
    return true;
  }
});
