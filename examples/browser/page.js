// The page's controls. Text from a file or a model only ever goes into text nodes.
const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((e) => [e.id, e]));

const TOO_LARGE = "This model is too large for this device.";
// By gpuhal_status_name.
const HEADLINES = {
  "bad file": "This file is not a whole GGUF model.",
  "not found": "Part of this model is missing.",
  unsupported: "This page cannot run this model.",
  "input or output error": "The model could not be read.",
  "out of device memory": TOO_LARGE,
  "out of host memory": TOO_LARGE,
  "past a limit": "That is past a limit.",
  "device lost": "The GPU was lost. Load the model again.",
};

// A worker, which holds a device and at most one model.
class Engine {
  #worker = new Worker("worker.js", { type: "module" });
  #pending;
  #ending;
  isUsed = false;

  constructor() {
    this.#worker.onerror = (event) =>
      this.end({ message: event.message ?? "the engine could not be started" });
    this.#worker.onmessage = ({ data }) => {
      if (data.event) {
        events[data.event](data);
      } else if (data.failure) {
        this.#pending.reject(data.failure);
      } else {
        this.#pending.resolve(data.result);
      }
    };
  }

  ask(command, details) {
    if (this.#ending) {
      return Promise.reject(this.#ending);
    }
    this.#worker.postMessage({ command, ...details });
    return new Promise((resolve, reject) => {
      this.#pending = { resolve, reject };
    });
  }

  get hasEnded() {
    return Boolean(this.#ending);
  }

  stop() {
    this.#worker.postMessage({ command: "stop" });
  }

  end(failure = { status: "cancelled" }) {
    this.#worker.terminate();
    this.#ending = failure;
    this.#pending?.reject(failure);
  }
}

let engine;
let source; // of the model that is loaded

const megabytes = (bytes) => `${(bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0)} MB`;
const isIn = (...states) => states.includes(document.body.dataset.state);

function enter(state) {
  document.body.dataset.state = state;
  ui.choices.disabled = !isIn("empty", "ready");
  ui.generate.disabled = !isIn("ready");
  ui.stop.disabled = !isIn("loading", "running", "stopping");
  ui.stop.textContent = isIn("stopping") ? "Stop now" : "Stop";
}

function show(box, headline, detail) {
  box.firstElementChild.textContent = headline;
  box.lastElementChild.textContent = detail;
  box.hidden = false;
}

function report({ status, message }) {
  if (status !== "cancelled") {
    show(ui.error, HEADLINES[status] ?? "Something went wrong.", message);
    ui.error.scrollIntoView({ block: "nearest" });
  }
}

function forgetModel() {
  source = undefined;
  ui.model.textContent = "No model yet";
  ui.size.textContent = "";
  ui.progress.value = 0;
}

const events = {
  device({ name, isSoftware }) {
    ui.adapter.textContent = isSoftware ? `${name} (emulated: the CPU is faster)` : name;
  },
  model({ name }) {
    ui.model.textContent = name;
  },
  progress({ done, total }) {
    if (isIn("loading")) {
      ui.progress.value = done / total;
      ui.size.textContent = `${megabytes(done)} of ${megabytes(total)}`;
    } else {
      ui.rate.textContent = `Read ${done} of the prompt's ${total} tokens`;
    }
  },
  token({ text, count, rate }) {
    ui.reply.append(text);
    const shown = rate.toFixed(rate < 10 ? 2 : 0);
    ui.rate.textContent = count > 1 ? `${count} tokens, ${shown} a second` : "1 token";
  },
};

async function start() {
  engine?.end();
  engine = new Engine();
  try {
    await engine.ask("open", { device: ui.device.value });
  } catch (failure) {
    if (ui.device.value === "cpu" || failure.status === "cancelled") {
      throw failure;
    }
    ui.device.value = "cpu";
    await start();
    show(ui.notice, "No WebGPU here, so the CPU runs the model, slowly.", failure.message);
  }
}

// With no source, it only opens the device.
async function load(chosen) {
  ui.error.hidden = true;
  forgetModel();
  for (const output of [ui.echo, ui.reply, ui.rate, ui.heap]) {
    output.textContent = "";
  }
  enter(chosen ? "loading" : "starting");
  try {
    if (!chosen || engine?.isUsed !== false) {
      await start();
    }
    if (chosen) {
      engine.isUsed = true;
      const { size } = await engine.ask("load", chosen);
      ui.size.textContent = megabytes(size);
      source = chosen;
    }
    enter(chosen ? "ready" : "empty");
  } catch (failure) {
    abandon(failure);
  }
}

function abandon(failure) {
  engine?.end();
  engine = undefined;
  forgetModel();
  report(failure);
  enter("empty");
}

async function generate() {
  ui.error.hidden = true;
  ui.echo.textContent = ui.prompt.value;
  ui.reply.textContent = "";
  ui.rate.textContent = "Reading the prompt";
  enter("running");
  try {
    const details = { prompt: ui.prompt.value, maxTokens: ui.length.valueAsNumber };
    const result = await engine.ask("generate", details);
    if (result.ids.length === 0) {
      ui.rate.textContent = "The model ended its text there";
    }
    ui.rate.append(result.stopped ? ", stopped" : "");
    ui.heap.textContent = `${megabytes(result.heap)} of heap`;
    // For scripts: the ids, and the logits that follow the prompt.
    document.dispatchEvent(new CustomEvent("generated", { detail: result }));
  } catch (failure) {
    ui.rate.textContent = failure.status === "cancelled" ? "Stopped" : "";
    if (!failure.status || failure.status === "device lost" || engine.hasEnded) {
      abandon(failure);
      return;
    }
    report(failure);
  }
  enter("ready");
}

// A run stops at its next token or batch. A second press does not wait, and so loses the model.
function stop() {
  if (isIn("running")) {
    enter("stopping");
    engine.stop();
  } else {
    engine.end();
  }
}

function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

ui.file.addEventListener("change", () => {
  const [file] = ui.file.files;
  ui.file.value = ""; // so that the same file can be picked again
  if (file) {
    load({ file });
  }
});
ui.device.addEventListener("change", () => {
  ui.notice.hidden = true;
  if (engine) {
    engine.isUsed = true;
  }
  load(source);
});
ui.stop.addEventListener("click", stop);
onSubmit(ui.fetch, () => load({ url: ui.url.value }));
onSubmit(ui.write, () => isIn("ready") && generate());
load();
