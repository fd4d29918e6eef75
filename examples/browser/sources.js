// A model's bytes, from a picked file or a URL: { name, size, read(offset, size) }.
// Neither holds much more than one read.

export function openFile(file) {
  const read = async (offset, size) =>
    new Uint8Array(await file.slice(offset, offset + size).arrayBuffer());
  return { name: file.name, size: file.size, read };
}

// A range, even the whole one, also keeps the server from compressing, which would hide the size.
async function request(url, offset) {
  let response;
  try {
    response = await fetch(url, { headers: { Range: `bytes=${offset}-` }, cache: "no-store" });
  } catch {
    throw new Error("the server cannot be reached, or does not let other sites read it (CORS)");
  }
  if (!response.ok) {
    throw new Error(`the server answered ${response.status} ${response.statusText}`);
  }
  const length = response.headers.get("Content-Length");
  const whole = response.headers.get("Content-Range")?.match(/\/(\d+)$/);
  if (length === null && !whole) {
    throw new Error("the server does not give the file's size; download it, and pick the file");
  }
  const hasRanges = response.status === 206; // a server may ignore the range
  const start = hasRanges ? offset : 0;
  return {
    reader: response.body.getReader(),
    hasRanges,
    start,
    size: whole ? Number(whole[1]) : start + Number(length),
    modified: response.headers.get("Last-Modified"),
  };
}

function nameOf(url) {
  const name = url.pathname.split("/").pop() || url.host;
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

// Skipping less than this in a response is quicker than asking for another.
const LONGEST_SKIP = 4 << 20;
// More than one, since a connection that drops takes the bytes that were waiting to be read.
const MOST_FRUITLESS_REQUESTS = 3;

// The loader reads nearly in order, so one response serves many reads. A request for each would
// spend its time on round trips.
class Download {
  #url;
  #response;
  #pieces = []; // as they arrived, from #start up to #end
  #start = 0;
  #end = 0;
  #retries = 0; // since the last piece

  constructor(url, response) {
    this.#url = url;
    this.#response = response;
    this.name = nameOf(url);
    this.size = response.size;
  }

  async #reopen(offset) {
    this.#response.reader.cancel().catch(() => {});
    const response = await request(this.#url, offset);
    if (response.size !== this.size || response.modified !== this.#response.modified) {
      throw new Error("the file changed on the server");
    }
    this.#response = response;
  }

  async #seek(offset) {
    await this.#reopen(offset);
    this.#pieces = [];
    this.#start = this.#end = this.#response.start;
  }

  async #receive() {
    const { value } = await this.#response.reader.read().catch(() => ({}));
    if (value) {
      this.#pieces.push(value);
      this.#end += value.length;
      this.#retries = 0;
      return;
    }
    // The server gave only a part, or the connection dropped. Ask again for as long as that helps.
    if (!this.#response.hasRanges || this.#retries++ === MOST_FRUITLESS_REQUESTS) {
      throw new Error(`the download was cut short after ${this.#end} of ${this.size} bytes`);
    }
    await this.#reopen(this.#end);
    if (this.#response.start !== this.#end) {
      throw new Error("the server gave a part of the file, and not the next");
    }
  }

  #dropBefore(offset) {
    while (this.#pieces.length > 0 && this.#start + this.#pieces[0].length <= offset) {
      this.#start += this.#pieces.shift().length;
    }
  }

  async read(offset, size) {
    const isFar = this.#response.hasRanges && offset > this.#end + LONGEST_SKIP;
    if (offset < this.#start || isFar) {
      await this.#seek(offset);
    }
    for (this.#dropBefore(offset); this.#end < offset + size; this.#dropBefore(offset)) {
      await this.#receive();
    }
    const bytes = new Uint8Array(size);
    let at = this.#start - offset;
    for (const piece of this.#pieces) {
      if (at < size) {
        bytes.set(piece.subarray(Math.max(-at, 0), size - at), Math.max(at, 0));
      }
      at += piece.length;
    }
    return bytes;
  }
}

export async function openUrl(text) {
  const url = new URL(text);
  return new Download(url, await request(url, 0));
}
