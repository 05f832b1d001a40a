// The report's summary, table of calls and printing, around the Viewer of viewer.js.
// Users' text reaches the document only as textContent.
const INITIAL_ROW_COUNT = 50 // until the reader asks for all of them, or prints

function createElement(tag, ...children) {
  const element = document.createElement(tag)
  element.append(...children)
  return element
}

function formatSize(bases) {
  if (bases >= 1e6) return `${(bases / 1e6).toFixed(1)} Mb`
  return bases >= 1e3 ? `${(bases / 1e3).toFixed(1)} kb` : `${bases} bp`
}

const formatInteger = value => value.toLocaleString("en")
const formatDecimal = value => value.toFixed(2)
const formatCallCount = count => `${formatInteger(count)} call${count === 1 ? "" : "s"}`

// `gene` is one that the filter names; it is shown even if it is not among the row's first genes.
function formatGenes(row, gene) {
  const names = gene ? [gene, ...row.genes.filter(name => name !== gene)] : row.genes
  const omittedCount = row.gene_count - names.length
  return names.join(", ") + (omittedCount > 0 ? ` and ${formatInteger(omittedCount)} more` : "")
}

// A column is shown if any call of the sample has a value in it. `getValue` is its sort key.
const METHOD_COLUMN = {title: "Method", getValue: row => PAYLOAD.methods[row.method].title, isText: true}
const COLUMNS = [
  {title: "Chromosome", getValue: row => row.chromosome_index, format: (_, row) => row.chromosome},
  {title: "Start", getValue: row => row.start, format: formatInteger},
  {title: "End", getValue: row => row.end, format: formatInteger},
  {title: "Size", getValue: row => row.end - row.start + 1, format: formatSize},
  {title: "Probes", getValue: row => row.probes, format: formatInteger},
  {title: "Copy number", getValue: row => row.copy_number},
  {title: "Minor copies", getValue: row => row.minor_copy_number},
  {title: "Cell fraction", getValue: row => row.cell_fraction, format: formatDecimal},
  {title: "log₂ ratio", getValue: row => row.log2, format: formatDecimal},
  {title: "Confidence", getValue: row => row.confidence, format: formatDecimal},
  {title: "Status", getValue: row => row.status, isText: true},
  {title: "Cytoband", getValue: row => row.cytoband, isText: true},
  {
    title: "Genes",
    getValue: row => row.gene_count || null,
    format: (_, row, gene) => formatGenes(row, gene),
    isText: true,
  },
  {title: "Tracks", getValue: row => row.tracks, isText: true},
  {title: "Review", getValue: row => row.review, isText: true},
  {title: "Comment", getValue: row => row.comment, isText: true},
]

const hasValue = value => (value ?? "") !== ""
const compareValues = (a, b) => (a > b) - (a < b)

function formatCell({getValue, format = String}, row, gene) {
  const value = getValue(row)
  return hasValue(value) ? format(value, row, gene) : ""
}

// Runs `action` when `element` is clicked, or Enter is pressed on it.
function onActivate(element, action) {
  element.tabIndex = 0
  element.onclick = () => {
    action()
    scrollToViewer()
  }
  element.onkeydown = event => {
    if (event.key === "Enter") element.click()
  }
}

class Report {
  #viewer
  #sortColumn = null // null is genome order
  #isDescending = false
  #showsAllRows = false
  #isPrinting = false

  constructor(viewer) {
    this.#viewer = viewer
    viewer.addEventListener("sample", () => this.#render())
    getElement("method").onchange = () => this.#render()
    getElement("filter").oninput = () => this.#renderTable()
    getElement("show-all").onclick = () => {
      this.#showsAllRows = true
      this.#renderTable()
    }
    document.querySelectorAll("#quality tbody tr").forEach((row, sampleIndex) => {
      onActivate(row, () => viewer.showSample(sampleIndex))
    })
    addEventListener("beforeprint", () => this.#setPrinting(true))
    addEventListener("afterprint", () => this.#setPrinting(false))
  }

  #render() {
    this.#renderSummary()
    this.#renderTable()
  }

  #renderSummary() {
    const {summaries} = this.#viewer.sample
    const method = getElement("method").value || getElement("method").options[0].value
    const {facts, findings, notes} = summaries[method]
    getElement("summary-sample").textContent = getElement("sample").selectedOptions[0].textContent
    getElement("summary-method").textContent = PAYLOAD.methods[method].title
    const createFact = ([title, text]) =>
      createElement("div", createElement("dt", title), createElement("dd", text))
    getElement("facts").replaceChildren(...facts.map(createFact))
    const items = findings.flatMap(([status, calls, omittedCount]) => {
      const links = calls.map(call => {
        const link = createElement("span", call.text)
        link.role = "link"
        onActivate(link, () => this.#viewer.showRegion(call))
        return link
      })
      if (omittedCount) links.push(createElement("span", `and ${omittedCount} more`))
      return [createElement("dt", status), createElement("dd", ...links)]
    })
    getElement("findings").replaceChildren(...items)
    getElement("no-findings").hidden = items.length > 0 || !this.#viewer.sample.chromosomes.length
    getElement("summary-notes").replaceChildren(...notes.map(note => createElement("li", note)))
  }

  #renderTable() {
    const {variants} = this.#viewer.sample
    const method = getElement("method").value
    const columns = COLUMNS.filter(({getValue}) => variants.some(row => hasValue(getValue(row))))
    if (method === "" && columns.length) columns.unshift(METHOD_COLUMN)
    const methodRows = variants.filter(row => method === "" || row.method === method)

    // A chromosome, region or gene selects the calls that overlap it, and other text any cell.
    const query = getElement("filter").value.trim()
    const region = query ? this.#viewer.findRegion(query) : null
    const containsQuery = row =>
      columns.some(column => formatCell(column, row).toLowerCase().includes(query.toLowerCase()))
    const rows = methodRows.filter(region ? row => isOverlapping(row, region) : containsQuery)

    rows.sort((a, b) => a.chromosome_index - b.chromosome_index || a.left - b.left)
    if (this.#sortColumn) {
      const getKey = row => this.#sortColumn.getValue(row) ?? ""
      rows.sort((a, b) => (this.#isDescending ? -1 : 1) * compareValues(getKey(a), getKey(b)))
    }
    const rowCount = this.#showsAllRows || this.#isPrinting ? rows.length : INITIAL_ROW_COUNT
    const body = document.createElement("tbody")
    for (const row of rows.slice(0, rowCount)) body.append(this.#createRow(columns, row, region?.gene))
    const header = createElement("tr", ...columns.map(column => this.#createHeading(column)))
    document.querySelector("#variants table").replaceChildren(createElement("thead", header), body)
    getElement("count").textContent = this.#describeCount(rows.length, methodRows.length, query)
    getElement("show-all").hidden = rows.length <= rowCount
    getElement("show-all").textContent = `Show all ${formatCallCount(rows.length)}`
  }

  #describeCount(count, total, query) {
    if (!this.#viewer.sample.chromosomes.length) return "This sample has no values, and was not analysed."
    if (total === 0) return "No variants were called."
    return query ? `${count} of ${formatCallCount(total)} match “${query}”.` : formatCallCount(total)
  }

  #createHeading(column) {
    const button = createElement("button", column.title)
    const heading = createElement("th", button)
    heading.classList.toggle("text", Boolean(column.isText))
    if (column === this.#sortColumn) heading.ariaSort = this.#isDescending ? "descending" : "ascending"
    heading.onclick = () => {
      this.#isDescending = column === this.#sortColumn && !this.#isDescending
      this.#sortColumn = column
      this.#renderTable()
      document.querySelector("#variants [aria-sort] button").focus()
    }
    return heading
  }

  #createRow(columns, variant, gene) {
    const row = document.createElement("tr")
    for (const column of columns) {
      const cell = row.insertCell()
      cell.textContent = formatCell(column, variant, gene)
      cell.classList.toggle("text", Boolean(column.isText))
    }
    if (variant.iscn) row.title = `ISCN-style, for research: ${variant.iscn}`
    row.style.setProperty("--method-colour", PAYLOAD.methods[variant.method].colour)
    onActivate(row, () => {
      for (const other of row.parentNode.children) other.classList.toggle("selected", other === row)
      this.#viewer.showRegion(variant)
    })
    return row
  }

  // A live plot keeps its width in pixels and its toolbar, so a scalable copy is printed instead.
  #setPrinting(isPrinting) {
    this.#isPrinting = isPrinting
    if (this.#viewer.sample) this.#renderTable()
    for (const copy of document.querySelectorAll(".print-copy")) copy.remove()
    for (const container of isPrinting ? document.querySelectorAll("[data-root-id]") : []) {
      const {canvas} = Bokeh.index.find_one_by_id(container.dataset.rootId).export("png")
      canvas.className = "print-copy"
      canvas.removeAttribute("style")
      container.before(canvas)
    }
  }
}
