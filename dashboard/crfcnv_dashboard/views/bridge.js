const OBJECT_URL_LIFETIME_MILLISECONDS = 60_000

function downloadFile(fileName, content) {
  const href = URL.createObjectURL(new Blob([content]))
  Object.assign(document.createElement("a"), { href, download: fileName }).click()
  setTimeout(() => URL.revokeObjectURL(href), OBJECT_URL_LIFETIME_MILLISECONDS)
}

// The clipboard is unavailable over plain HTTP or without permission, so the link also goes into
// the address bar. Resolves to whether it reached the clipboard.
async function copyLink(query) {
  history.replaceState(null, "", `?${new URLSearchParams(query)}`)
  try {
    await navigator.clipboard.writeText(location.href)
    return true
  } catch {
    return false
  }
}

export function render({ model }) {
  const storageKey = `crfcnv ${location.pathname}`
  const snapshot = sessionStorage.getItem(storageKey)
  const isReload = performance.getEntriesByType("navigation")[0].type !== "navigate"
  model.on("snapshot", () => sessionStorage.setItem(storageKey, model.snapshot))
  model.send_msg({ snapshot: snapshot ?? "", isReload })

  model.on("msg:custom", ({ fileName, content, query }) => {
    if (fileName) downloadFile(fileName, content)
    else copyLink(query).then(isCopied => model.send_msg({ isCopied }))
  })
}
