// Every use of Panel's and Bokeh's internals in the browser. See panel_workarounds.py.

// Each widget that appears triggers a layout of the whole page. Coalesce them into one per frame.
function throttleLayout(root) {
  const computeLayout = root.compute_layout.bind(root)
  let isScheduled = false
  let isInvalidated = false
  root.compute_layout = () => {
    if (isScheduled) return
    isScheduled = true
    requestAnimationFrame(() => {
      if (isInvalidated) root.update_layout()
      isScheduled = false
      isInvalidated = false
      computeLayout()
    })
  }
  root.invalidate_layout = () => {
    isInvalidated = true
    root.compute_layout()
  }
}

// A container that measures itself records the new sizes of its plots, but may not lay them out.
// Their resize handlers then detect no change, so request a layout unconditionally.
function requestLayoutAfterPlotResize(root) {
  const prototype = Bokeh.require("models/plots/plot_canvas").PlotView.prototype
  const afterResize = prototype.after_resize
  prototype.after_resize = function () {
    afterResize.call(this)
    root.compute_layout()
  }
  root.compute_layout() // for plots that were resized before this patch
}

// The loading overlay intercepts clicks for almost a second after the plots are drawn.
function disableLoadingOverlay() {
  const style = document.createElement("style")
  style.textContent = "#loader:not(.error) { background: none; pointer-events: none }"
  document.head.append(style)
}

// Notifications are as wide as the sidebar, and publish their height as --notification-height, so
// that the page can leave that space free.
function dockNotifications() {
  const style = document.createElement("style")
  style.textContent = `
    .notistack-SnackbarContainer { left: 0 !important; bottom: 0 !important; width: 276px !important; max-width: none !important }
    @media (max-width: 899px) { .notistack-SnackbarContainer { width: 100% !important } }
    .notistack-SnackbarContainer > *, .notistack-Snackbar { width: 100%; min-width: 0 !important; margin: 0 !important }
    .notistack-CollapseWrapper { padding: 0 !important }
    .notistack-Snackbar .MuiAlert-root { margin: 4px 8px !important; padding: 2px 10px; overflow-wrap: anywhere }
    .notistack-Snackbar .MuiAlert-icon { display: none }`
  document.head.append(style)
  const publishHeight = () => {
    const height = document.querySelector(".notistack-SnackbarContainer")?.offsetHeight ?? 0
    document.documentElement.style.setProperty("--notification-height", `${height}px`)
  }
  const resizeObserver = new ResizeObserver(publishHeight)
  new MutationObserver(() => {
    resizeObserver.disconnect()
    const container = document.querySelector(".notistack-SnackbarContainer")
    if (container) resizeObserver.observe(container)
    publishHeight()
  }).observe(document.body, { childList: true, subtree: true })
}

export function render({ view }) {
  if (Object.hasOwn(view.root, "compute_layout")) return // already patched
  disableLoadingOverlay()
  dockNotifications()
  throttleLayout(view.root)
  requestLayoutAfterPlotResize(view.root)
}
