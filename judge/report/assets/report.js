// The rows of a report, which are packed into its own file.

const CHUNKS_KEPT = 8;

const [indexBlock, ...chunkBlocks] = document.querySelectorAll(".packed");
const openChunks = new Map();
let rowsInChunk, searchable;

async function unpack(block) {
  const text = atob(block.textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function packedRow(row) {
  const number = Math.floor(row / rowsInChunk);
  if (!openChunks.has(number)) openChunks.set(number, unpack(chunkBlocks[number]));
  const chunk = openChunks.get(number);
  if (openChunks.size > CHUNKS_KEPT) openChunks.delete(openChunks.keys().next().value);
  return (await chunk)[row % rowsInChunk];
}

/** Each row's words, without its prompts, whose rubric text would match every row. */
async function readSearchable() {
  const wordsOf = (d) => [
    d.id, d.input, d.output, d.baseline, d.references, d.context, d.system, d.failure, Object.values(d.thinking || {}),
    [...d.metadata, ...(d.detail || d.findings.flatMap(([, pairs]) => pairs))].map(([, value]) => value),
    d.judgments.map((judgment) => judgment.reasoning),
  ];
  const texts = [];
  for (const block of chunkBlocks) {
    for (const { details } of await unpack(block)) {
      const words = new Set(details.filter(Boolean).map(wordsOf).flat(3));
      texts.push([...words].join("\n").toLowerCase());
    }
  }
  return texts;
}

const packedRows = {
  searchDelay: 0,
  async index() {
    const index = await unpack(indexBlock);
    rowsInChunk = index.chunk;
    return index;
  },
  details: async (row) => (await packedRow(row)).details,
  calls: async (row) => (await packedRow(row)).calls,
  async search(terms) {
    const texts = await (searchable ||= readSearchable());
    return [...texts.keys()].filter((row) => terms.every((term) => texts[row].includes(term)));
  },
};

$("nav").append(...sectionButtons());
explore(packedRows).then(
  (followAddress) => (window.onhashchange = followAddress),
  (error) => $("detail").replaceChildren(alertOf(`The rows cannot be read in this browser: ${error}`)),
);
