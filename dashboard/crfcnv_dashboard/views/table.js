// Cell values are only ever inserted as text. Rows are rendered in batches, as they scroll into view.
const ROWS_PER_BATCH = 100
const ASCENDING = 1
const DESCENDING = -1
const ARROW_KEY_OFFSETS = { ArrowUp: -1, ArrowDown: 1 }
const KILOBASES_PER_UNIT = { bp: 1e-3, kb: 1, mb: 1e3 }
const TEXT_COLLATOR = new Intl.Collator("en", { numeric: true })

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties)
  element.append(...children)
  return element
}

const isNumeric = column => column.decimals !== null
const getCellClass = column => isNumeric(column) ? "number" : "text"

function formatCell(column, rowIndex) {
  if (column.texts) return column.texts[rowIndex]
  const value = column.values[rowIndex]
  if (!isNumeric(column)) return value
  const digits = { minimumFractionDigits: column.decimals, maximumFractionDigits: column.decimals }
  return value?.toLocaleString("en", digits) ?? ""
}

// `filter` is a comparison such as ">5", "<=0" or "=3". A bare number means ">=". Sizes are
// in kb, unless a unit follows the number.
function matchesNumberFilter(value, filter) {
  const [, operator, operand] = filter.replaceAll(",", "").match(/^\s*([<>]=?|=?)(.*)$/)
  const unit = operand.toLowerCase().match(/bp|kb|mb/)?.[0] ?? "kb"
  const threshold = parseFloat(operand) * KILOBASES_PER_UNIT[unit]
  if (Number.isNaN(threshold)) return true
  if (value === threshold) return operator === "" || operator.includes("=")
  if (operator === "=") return false
  return operator.startsWith("<") ? value < threshold : value >= threshold
}

function matchesFilter(column, rowIndex, filter) {
  const value = column.values[rowIndex]
  if (isNumeric(column)) return matchesNumberFilter(value, filter)
  return String(value).toLowerCase().includes(filter.toLowerCase())
}

export function render({ model }) {
  const headerRow = createElement("tr")
  const body = createElement("tbody")
  const table = createElement("table", {}, createElement("thead", {}, headerRow), body)
  const container = createElement("div", { className: "scroll-container", tabIndex: 0 }, table)
  const filterSummary = createElement("span")
  const clearButton = createElement("button", { onclick: clearFilters }, "Clear filters")
  const filterStatus = createElement("div", { className: "filter-status" }, filterSummary, clearButton)
  let filtersByTitle = {}
  let rowOrder = [] // indices of the rows that pass the filters, in display order
  let sortTitle = null
  let sortDirection = ASCENDING

  function renderRowsUpTo(rowCount) {
    for (const rowIndex of rowOrder.slice(body.children.length, rowCount)) {
      const cells = model.columns.map(column => {
        const text = formatCell(column, rowIndex)
        const title = isNumeric(column) ? text : column.values[rowIndex]
        return createElement("td", { className: getCellClass(column), title }, text)
      })
      body.append(createElement("tr", { onclick: () => selectRow(rowIndex) }, ...cells))
    }
  }

  function highlightSelectedRow() {
    const position = rowOrder.indexOf(model.selected_row)
    renderRowsUpTo(position + ROWS_PER_BATCH)
    body.querySelector("[aria-selected]")?.removeAttribute("aria-selected")
    body.children[position]?.setAttribute("aria-selected", "true")
    body.children[position]?.scrollIntoView({ block: "nearest" })
  }

  function filterAndSortRows() {
    const { columns } = model
    const rowIndices = [...(columns[0]?.values.keys() ?? [])]
    rowOrder = rowIndices.filter(rowIndex =>
      columns.every(column => matchesFilter(column, rowIndex, filtersByTitle[column.title] ?? "")))
    filterStatus.hidden = rowOrder.length === rowIndices.length
    filterSummary.textContent = `${rowOrder.length} of ${rowIndices.length} rows`
    const sortColumn = columns.find(column => column.title === sortTitle)
    if (sortColumn) {
      const compare = isNumeric(sortColumn) ? (a, b) => a - b : TEXT_COLLATOR.compare
      rowOrder.sort((a, b) => sortDirection * compare(sortColumn.values[a], sortColumn.values[b]))
    }
    const ariaSort = sortDirection === ASCENDING ? "ascending" : "descending"
    columns.forEach((column, index) => {
      headerRow.children[index].ariaSort = column === sortColumn ? ariaSort : null
    })
    body.replaceChildren()
    highlightSelectedRow()
  }

  function clearFilters() {
    filtersByTitle = {}
    for (const input of headerRow.querySelectorAll("input")) input.value = ""
    filterAndSortRows()
  }

  function sortByColumn(column) {
    if (column.title === sortTitle) sortDirection = -sortDirection
    else sortDirection = isNumeric(column) ? DESCENDING : ASCENDING
    sortTitle = column.title
    filterAndSortRows()
  }

  function createFilterInput(column) {
    return createElement("input", {
      value: filtersByTitle[column.title] ?? "",
      placeholder: isNumeric(column) ? "≥ < =" : "filter",
      ariaLabel: `Filter ${column.title}`,
      oninput() {
        filtersByTitle[column.title] = this.value
        filterAndSortRows()
      },
    })
  }

  function createHeaderCell(column) {
    const sortButton = createElement("button", { onclick: () => sortByColumn(column) }, column.title)
    const cell = createElement("th", { className: getCellClass(column) }, sortButton)
    if (model.has_filters) cell.append(createFilterInput(column))
    return cell
  }

  // The header is rebuilt only when the titles change, so that a filter input keeps its focus.
  function renderColumns() {
    const titles = model.columns.map(column => column.title).join()
    if (titles !== headerRow.dataset.titles) {
      headerRow.replaceChildren(...model.columns.map(createHeaderCell))
      headerRow.dataset.titles = titles
    }
    filterAndSortRows()
  }

  function selectRow(rowIndex) {
    model.selected_row = rowIndex
    model.send_msg(rowIndex)
  }

  // Wraps around. Without a selection, it starts at the first row, or the last if moving up.
  function moveSelection(offset) {
    if (!rowOrder.length) return
    const position = rowOrder.indexOf(model.selected_row)
    const nextPosition = position < 0 ? Math.min(offset, 0) : (position + offset) % rowOrder.length
    selectRow(rowOrder.at(nextPosition))
  }

  container.onscroll = () => {
    const isNearEnd = container.scrollTop + 2 * container.clientHeight > container.scrollHeight
    if (isNearEnd) renderRowsUpTo(body.children.length + ROWS_PER_BATCH)
  }
  container.onkeydown = event => {
    const offset = ARROW_KEY_OFFSETS[event.key]
    if (!offset) return
    event.preventDefault()
    moveSelection(offset)
  }
  model.on("columns", renderColumns)
  model.on("selected_row", highlightSelectedRow)
  model.on("msg:custom", moveSelection)
  renderColumns()
  return createElement("div", { className: "table-layout" }, container, filterStatus)
}
