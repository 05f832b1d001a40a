const ACTIONS_BY_KEY = {
  a: "accepted",
  r: "rejected",
  n: "next",
  p: "previous",
  "[": "start-left",
  "]": "start-right",
  "{": "end-left",
  "}": "end-right",
}
// Elements that use letter keys themselves.
const TYPING_SELECTOR =
  "textarea, input:not([type=range], [type=checkbox], [type=file]), [role=combobox], [role=listbox]"

const TEMPLATE = `
  <div class="row">
    <button data-action="accepted" aria-keyshortcuts="A">Accept <kbd aria-hidden="true">A</kbd></button>
    <button data-action="rejected" aria-keyshortcuts="R">Reject <kbd aria-hidden="true">R</kbd></button>
  </div>
  <div class="row">
    <span>Start</span>
    <button data-action="start-left" aria-label="Move the start left" title="Key: [">‹</button>
    <button data-action="start-right" aria-label="Move the start right" title="Key: ]">›</button>
    <span>End</span>
    <button data-action="end-left" aria-label="Move the end left" title="Key: {">‹</button>
    <button data-action="end-right" aria-label="Move the end right" title="Key: }">›</button>
  </div>
  <input name="region" aria-label="Span of the call" spellcheck="false">
  <input name="comment" aria-label="Comment on the call" placeholder="Comment (C)">
  <p>N, P: next, previous call. [ ]: start. { }: end.</p>`

export function render({ model }) {
  const container = Object.assign(document.createElement("div"), { innerHTML: TEMPLATE })
  const [regionInput, commentInput] = container.querySelectorAll("input")
  const buttons = container.querySelectorAll("button")
  commentInput.maxLength = model.max_comment_length

  // A field that has the focus is left alone, so that an update does not discard typed text.
  function showCall() {
    container.hidden = !model.call
    for (const input of [regionInput, commentInput]) {
      if (!input.matches(":focus")) input.value = model.call?.[input.name] ?? ""
    }
    for (const button of container.querySelectorAll("[aria-keyshortcuts]")) {
      button.ariaPressed = String(button.dataset.action === model.call?.decision)
    }
  }

  function handleShortcut(event) {
    const isTyping = event.composedPath().some(element => element.matches?.(TYPING_SELECTOR))
    if (!model.is_active || isTyping) return
    const key = event.key.toLowerCase()
    // Some layouts type brackets with AltGr, which Windows reports as Ctrl and Alt.
    const isCommand = (event.ctrlKey && !event.altKey) || event.metaKey
    const isUndo = isCommand && key === "z" && !event.shiftKey
    const action = isUndo ? "undo" : !isCommand && ACTIONS_BY_KEY[key]
    if (action) model.send_msg({ action })
    else if (key === "c" && !isCommand && model.call) commentInput.focus()
    else return
    event.preventDefault()
  }

  for (const button of buttons) button.onclick = () => model.send_msg({ action: button.dataset.action })
  for (const input of [regionInput, commentInput]) {
    input.onchange = () => {
      model.send_msg({ action: input.name, text: input.value })
      regionInput.value = model.call?.region ?? "" // until the server has snapped it to probes
    }
    input.onkeydown = event => {
      if (event.key === "Escape") input.value = model.call?.[input.name] ?? ""
      if (event.key === "Escape" || event.key === "Enter") input.blur()
    }
  }
  document.addEventListener("keydown", handleShortcut)
  model.on("remove", () => document.removeEventListener("keydown", handleShortcut))
  model.on("call", showCall)
  showCall()
  return container
}
