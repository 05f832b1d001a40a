// Loads the samples that payload.py serialised into the genome and chromosome figures.
// Users' text reaches the document only as textContent. Positions are in Mb.
const getElement = id => document.getElementById(id)
const PAYLOAD = JSON.parse(getElement("payload").textContent)
const MIN_FLANK_PROBES = 10 // shown on each side of a selected variant
const BASES_PER_MB = 1e6
const BASES_PER_UNIT = {"": 1, k: 1e3, m: 1e6}
const POSITION_PATTERN = String.raw`(\d+(?:\.\d+)?)(?:([km])b?|bp)?`
const SPAN_PATTERN = new RegExp(`^${POSITION_PATTERN}(?:[-–]${POSITION_PATTERN})?$`)

// A table is an object of equal-length arrays.
const createRange = (start, stop) => Array.from({length: stop - start}, (_, i) => start + i)
const mapColumns = (table, transform) =>
  Object.fromEntries(Object.entries(table).map(([name, column]) => [name, transform(column, name)]))
const selectRows = (table, indices) => mapColumns(table, column => indices.map(i => column[i]))

function selectChromosomeRows(table, chromosomeIndex) {
  const column = table.chromosome_index
  return selectRows(table, createRange(0, column.length).filter(i => column[i] === chromosomeIndex))
}

// Returns the first index in [start, stop) of a sorted array whose element is at least `value`.
function bisectLeft(array, value, start = 0, stop = array.length) {
  while (start < stop) {
    const middle = (start + stop) >> 1
    if (array[middle] < value) start = middle + 1
    else stop = middle
  }
  return start
}

// The counterpart of figures/downsampling.py. Returns sorted indices in [start, stop).
function downsampleMinMax(x, y, start, stop) {
  const {bucket_count: bucketCount, points_per_bucket: pointsPerBucket} = PAYLOAD
  if (stop - start <= bucketCount * pointsPerBucket) return createRange(start, stop)
  const indices = new Set()
  const bucketWidth = (x[stop - 1] - x[start]) / bucketCount
  for (let bucketStart = start, bucketStop; bucketStart < stop; bucketStart = bucketStop) {
    bucketStop = bisectLeft(x, x[bucketStart] + bucketWidth, bucketStart + 1, stop)
    let minIndex = bucketStart, maxIndex = bucketStart
    for (let i = bucketStart; i < bucketStop; i++) {
      if (y[i] < y[minIndex]) minIndex = i
      if (y[i] > y[maxIndex]) maxIndex = i
    }
    indices.add(minIndex).add(maxIndex)
    const stride = Math.ceil((bucketStop - bucketStart) / (pointsPerBucket - 2))
    for (let i = bucketStart; i < bucketStop; i += stride) indices.add(i)
  }
  return [...indices].sort((a, b) => a - b)
}

async function decodeChunk(chunkIndex) {
  const bytes = Uint8Array.from(atob(PAYLOAD.chunks[chunkIndex]), byte => byte.charCodeAt(0))
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))
  return new Response(stream).json()
}

async function decodeSample(sampleIndex) {
  const chunks = await Promise.all(PAYLOAD.samples[sampleIndex].map(decodeChunk))
  const [metadata, positions, values, ...tracks] = chunks
  const blocks = mapColumns(tracks[0], (_, name) => tracks.flatMap(track => track[name]))
  const genes = tracks[metadata.gene_track_index] ?? {text: []}
  return {...metadata, probes: {...positions, ...values}, blocks, genes}
}

const normaliseChromosomeName = name => name?.replace(/^chr/i, "").toUpperCase()

// A region has `chromosome_index`, `left` and `right`.
const isOverlapping = (a, b) =>
  a.chromosome_index === b.chromosome_index && a.left < b.right && b.left < a.right

// The counterpart of genome/regions.py. Returns `left` and `right`, or null.
function parseSpan(text) {
  const match = SPAN_PATTERN.exec(text.replace(/[,\s]/g, "").toLowerCase())
  if (!match) return null
  const [, first, firstUnit, last = first, lastUnit = match[3] ? "" : firstUnit] = match
  const ends = [first * BASES_PER_UNIT[firstUnit ?? lastUnit ?? ""], last * BASES_PER_UNIT[lastUnit ?? ""]]
  return {left: (Math.min(...ends) - 1) / BASES_PER_MB, right: Math.max(...ends) / BASES_PER_MB}
}

function applyProperties(figure, properties) {
  for (const [key, values] of Object.entries(properties)) figure.models[key].setv(values)
}

const scrollToViewer = () => getElement("viewer").scrollIntoView({block: "nearest"})

// Dispatches "sample" when another sample is on display.
class Viewer extends EventTarget {
  sample
  #genome
  #chromosome
  #cohortChromosomes
  #requestedSampleIndex
  #chromosomeIndex = 0

  // `genome` and `chromosome` hold a ProbeFigure's `sources` and (named) `models`.
  // `cohortChromosomes` is the cohort heatmap's source of chromosomes, or null.
  constructor(genome, chromosome, cohortChromosomes) {
    super()
    this.#genome = genome
    this.#chromosome = chromosome
    this.#cohortChromosomes = cohortChromosomes
    for (const side of ["start", "end"]) {
      chromosome.models.x_range.properties[side].change.connect(() => this.#loadVisibleProbes())
    }
    getElement("sample").onchange = event => this.showSample(Number(event.target.value))
    getElement("chromosome").onchange = event => this.#showChromosome(Number(event.target.value))
    getElement("search").onkeydown = event => {
      if (event.key === "Enter") this.#search(event.target.value.trim())
    }
    this.#showInitialView(PAYLOAD.initial_view)
  }

  handleGenomeTap({x}) {
    this.#showChromosome(bisectLeft(this.sample.genome.chromosomes.right.slice(0, -1), x))
  }

  // Opens the clicked sample, on its call within `tolerance` of the click if there is one.
  async handleCohortTap({x, y}, tolerance) {
    const sampleIndex = 0 - Math.round(y) // never -0
    const {right, shift, text} = this.#cohortChromosomes.data
    const index = bisectLeft(right, x)
    if (!(sampleIndex in PAYLOAD.samples && index in text)) return
    await this.showSample(sampleIndex, text[index])
    const position = x - shift[index]
    const chromosome_index = this.#findChromosome(text[index])
    const click = {chromosome_index, left: position - tolerance, right: position + tolerance}
    const [variant] = this.sample.variants
      .filter(row => row.method === this.sample.variants[0].method && isOverlapping(row, click))
      .sort((a, b) => a.right - a.left - (b.right - b.left))
    if (variant) this.showRegion(variant)
    scrollToViewer()
  }

  // Stays on the current chromosome by default. If the sample lacks it, opens the first variant's.
  async showSample(sampleIndex, chromosomeName = this.sample?.chromosomes[this.#chromosomeIndex]) {
    this.#requestedSampleIndex = getElement("sample").value = sampleIndex
    const sample = await decodeSample(sampleIndex)
    if (this.#requestedSampleIndex !== sampleIndex) return
    this.sample = sample
    this.#loadGenome()
    this.#chromosome.sources.names.data = sample.titles
    applyProperties(this.#chromosome, sample.properties.chromosome)
    const options = sample.chromosomes.map((name, index) => new Option(name, index))
    getElement("chromosome").replaceChildren(...options)
    getElement("downsampled").hidden = !sample.is_downsampled
    const index = this.#findChromosome(chromosomeName)
    this.#showChromosome(index >= 0 ? index : sample.default_chromosome_index)
    this.dispatchEvent(new Event("sample"))
  }

  // Zooms to `region` with its flanks, and highlights it.
  showRegion(region) {
    this.#showChromosome(region.chromosome_index, region)
  }

  // Returns the region that `text` names: a chromosome, a span, or a gene, which adds `gene`.
  findRegion(text) {
    const wholeIndex = this.#findChromosome(text)
    if (wholeIndex >= 0) return {chromosome_index: wholeIndex, left: 0, right: Infinity}
    const colon = text.lastIndexOf(":")
    const chromosome_index = this.#findChromosome(text.slice(0, Math.max(colon, 0)).trim())
    const span = parseSpan(text.slice(colon + 1))
    if (chromosome_index >= 0 && span) return {chromosome_index, ...span}
    const {genes} = this.sample
    const isMatch = (name, i) => name.toUpperCase() === text.toUpperCase() && genes.chromosome_index[i] >= 0
    const index = genes.text.findIndex(isMatch)
    return index < 0 ? null : {...mapColumns(genes, column => column[index]), gene: genes.text[index]}
  }

  #findChromosome(name) {
    return this.sample.chromosomes.map(normaliseChromosomeName).indexOf(normaliseChromosomeName(name))
  }

  async #showInitialView({sample_index, chromosome, zoom_range: [start, end]}) {
    await this.showSample(sample_index, chromosome)
    if (start < end) this.#chromosome.models.x_range.setv({start, end})
  }

  #search(text) {
    const region = this.findRegion(text)
    const [left, right] = this.sample.extents[region?.chromosome_index] ?? []
    let message = ""
    if (!region) message = `“${text}” is no chromosome, region or known gene: try 8 or 8:120-130Mb.`
    else if (region.right === Infinity) this.#showChromosome(region.chromosome_index)
    else if (region.left < right && left < region.right) this.showRegion(region)
    else message = `This sample has no probes at “${text}”.`
    getElement("search-message").textContent = text && message
  }

  #loadGenome() {
    const {sources} = this.#genome
    const {probes, genome, properties} = this.sample
    const {log2, colour_index, clip_side} = probes
    const shifts = genome.chromosomes.shift
    const x = probes.x.map((position, i) => position + shifts[probes.chromosome_index[i]])
    const indices = downsampleMinMax(x, log2, 0, x.length)
    sources.probes.data = selectRows({x, log2, colour_index, clip_side}, indices)
    sources.levels.data = genome.levels
    sources.chromosomes.data = genome.chromosomes
    applyProperties(this.#genome, properties.genome)
  }

  // Shows a whole chromosome, or zooms to `variant` and highlights it.
  #showChromosome(index, variant) {
    this.#chromosomeIndex = getElement("chromosome").value = index
    const sample = this.sample
    const {sources, models} = this.#chromosome
    const {left, right, text} = sample.genome.chromosomes
    const [start, end] = sample.extents[index] ?? [0, 1]
    sources.levels.data = selectChromosomeRows(sample.levels, index)
    sources.blocks.data = selectChromosomeRows(sample.blocks, index)
    const PlainText = models.x_axis.axis_label.constructor
    const axisLabel = PAYLOAD.axis_label.replace("{}", () => text[index] ?? "")
    models.x_axis.axis_label = new PlainText({text: axisLabel})
    this.#genome.models.chromosome_box.setv({
      left: left[index] ?? 0,
      right: right[index] ?? 0,
      visible: true,
    })
    models.region_box.setv({
      left: variant?.left ?? 0,
      right: variant?.right ?? 0,
      visible: variant !== undefined,
    })
    models.x_range.setv({bounds: [start, end], reset_start: start, reset_end: end})
    models.x_range.setv(variant ? this.#padVariant(variant, start, end) : {start, end})
    this.#loadVisibleProbes()
  }

  // Pads each side by the variant's width or by MIN_FLANK_PROBES, whichever is more.
  #padVariant({left, right}, chromosomeStart, chromosomeEnd) {
    const {x} = this.sample.probes
    const [start, stop] = this.#findProbeRange()
    const leftFlank = x[Math.max(bisectLeft(x, left, start, stop) - MIN_FLANK_PROBES, start)]
    const rightFlank = x[Math.min(bisectLeft(x, right, start, stop) + MIN_FLANK_PROBES, stop - 1)]
    return {
      start: Math.max(Math.min(leftFlank, 2 * left - right), chromosomeStart),
      end: Math.min(Math.max(rightFlank, 2 * right - left), chromosomeEnd),
    }
  }

  // Returns [start, stop) of the current chromosome's probes.
  #findProbeRange() {
    const column = this.sample.probes.chromosome_index
    return [bisectLeft(column, this.#chromosomeIndex), bisectLeft(column, this.#chromosomeIndex + 1)]
  }

  #loadVisibleProbes() {
    if (!this.sample) return
    const {probes} = this.sample
    const {sources, models} = this.#chromosome
    const [start, stop] = this.#findProbeRange()
    const viewStart = Math.max(bisectLeft(probes.x, models.x_range.start, start, stop) - 1, start)
    const viewStop = Math.min(bisectLeft(probes.x, models.x_range.end, start, stop) + 1, stop)
    const indices = downsampleMinMax(probes.x, probes.log2, viewStart, viewStop)
    sources.probes.data = selectRows(probes, indices)
  }
}
