// Descriptions hold users' text, so they are only ever inserted as text.
export function render({ model }) {
  const bar = Object.assign(document.createElement("div"), { className: "alterations" })

  function createChip(description) {
    const chip = Object.assign(document.createElement("span"), { className: "chip" })
    const button = Object.assign(document.createElement("button"), {
      ariaLabel: `Reset ${description}`,
      title: "Reset",
      textContent: "×",
      onclick: () => model.send_msg(description),
    })
    chip.append(description, button)
    return chip
  }

  function showDescriptions() {
    const chips = model.descriptions.map(createChip)
    bar.replaceChildren(...(chips.length ? ["Calls depend on", ...chips] : []))
  }

  model.on("descriptions", showDescriptions)
  showDescriptions()
  return bar
}
