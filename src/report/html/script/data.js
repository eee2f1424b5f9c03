// The packed data. Only the index is unpacked at the start; a block of samples waits until one of them is needed.

async function unpack(element) {
  const binary = atob(element.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

// `runs`, and each case, has a `candidate` side, and a `baseline` side if the page compares two runs.
const { overview, runs, cases } = JSON.parse(await unpack(byId("index")));
const SIDES = runs.baseline ? ["baseline", "candidate"] : ["candidate"];

const blocks = [...document.querySelectorAll("script[data-end]")].map((element) => ({
  element,
  start: Number(element.dataset.start),
  end: Number(element.dataset.end),
}));

let lastUnpacked = {};

/** The JSON that holds a sample's checks and conversation. */
async function lineOf(sample) {
  const block = blocks.find(({ end }) => sample.line < end);
  if (lastUnpacked.block !== block) {
    lastUnpacked = { block, lines: unpack(block.element).then((text) => text.split("\n")) };
  }
  const lines = await lastUnpacked.lines;
  return lines[sample.line - block.start];
}

/** A sample of the index, with its checks and conversation. */
const withDetails = async (sample) => ({ ...sample, ...JSON.parse(await lineOf(sample)) });
