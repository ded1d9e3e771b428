// The browser's GPU, with WebGPU's default limits and no extension. `browser.py` makes its requests.

const KEPT_PIPELINES = 64;

/** Null if the browser offers none. */
export async function openGpu() {
  const adapter = await navigator.gpu?.requestAdapter();
  return adapter ? new Gpu(adapter.info, await adapter.requestDevice()) : null;
}

export function fromBase64(text) {
  return Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
}

function toBase64(bytes) {
  return bytes.toBase64?.() ?? btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

class Gpu {
  #device;
  #pipelines = new Map();
  isLost = false;

  constructor(info, device) {
    this.#device = device;
    this.name = info?.description || [info?.vendor, info?.architecture].filter(Boolean).join(" ");
    this.isSoftware = Boolean(info?.isFallbackAdapter);
    device.lost.then(() => (this.isLost = true));
  }

  /** What the browser has against a module, if anything. No pipeline is made, which is slow. */
  async objection(text) {
    this.#device.pushErrorScope("validation");
    this.#device.createShaderModule({ code: text });
    return (await this.#device.popErrorScope())?.message;
  }

  /** Gives the contents of each buffer that was written, and null for the others. */
  async dispatch(request) {
    const device = this.#device;
    const code = await this.#pipeline(request);
    device.pushErrorScope("validation");
    const buffers = request.buffers.map((contents) => this.#upload(contents));
    const entries = buffers.map((buffer, binding) => ({ binding, resource: { buffer } }));
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    pass.setPipeline(code);
    pass.setBindGroup(0, device.createBindGroup({ layout: code.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(...request.grid);
    pass.end();
    device.queue.submit([encoder.finish()]);
    const [error, ...results] = await Promise.all([
      device.popErrorScope(),
      ...buffers.map((buffer, binding) => (request.written[binding] ? this.#download(buffer) : null)),
    ]);
    buffers.forEach((buffer) => buffer.destroy());
    if (error) throw new Error(error.message);
    return results;
  }

  #pipeline({ text, entry, written }) {
    const device = this.#device;
    if (!this.#pipelines.has(text)) {
      if (this.#pipelines.size === KEPT_PIPELINES) this.#pipelines.clear();
      const entries = written.map((isWritten, binding) => ({
        binding,
        visibility: GPUShaderStage.COMPUTE,
        buffer: { type: isWritten ? "storage" : "read-only-storage" },
      }));
      const bindGroupLayouts = [device.createBindGroupLayout({ entries })];
      const compute = { module: device.createShaderModule({ code: text }), entryPoint: entry };
      const layout = device.createPipelineLayout({ bindGroupLayouts });
      this.#pipelines.set(text, device.createComputePipelineAsync({ layout, compute }));
    }
    return this.#pipelines.get(text);
  }

  #upload(base64) {
    const bytes = fromBase64(base64);
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const buffer = this.#device.createBuffer({ size: bytes.length, usage });
    this.#device.queue.writeBuffer(buffer, 0, bytes);
    return buffer;
  }

  async #download(buffer) {
    const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
    const copy = this.#device.createBuffer({ size: buffer.size, usage });
    const encoder = this.#device.createCommandEncoder();
    encoder.copyBufferToBuffer(buffer, 0, copy, 0, buffer.size);
    this.#device.queue.submit([encoder.finish()]);
    await copy.mapAsync(GPUMapMode.READ);
    const base64 = toBase64(new Uint8Array(copy.getMappedRange()));
    copy.destroy();
    return base64;
  }
}
