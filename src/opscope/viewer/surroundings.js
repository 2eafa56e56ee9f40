// Whether it is dark around the page: in JupyterLab if the page is there, or else in the system.

const system = matchMedia("(prefers-color-scheme: dark)");
/** A trusted tab may look at JupyterLab. A cell's output may not, and is told by its frame. */
const lab = frameElement?.ownerDocument.body;
let labIsLight = lab?.dataset.jpThemeLight;

/** It fires `change`. */
export const surroundings = Object.assign(new EventTarget(), {
  areDark: () => (labIsLight ? labIsLight === "false" : system.matches),
});

function update(isLight = labIsLight) {
  if (isLight === labIsLight) return;
  labIsLight = isLight;
  surroundings.dispatchEvent(new Event("change"));
}

system.addEventListener("change", () => surroundings.dispatchEvent(new Event("change")));
addEventListener("message", ({ source, data }) => source === parent && update(data?.jpThemeLight));
if (lab) {
  const observer = new MutationObserver(() => update(lab.dataset.jpThemeLight));
  observer.observe(lab, { attributeFilter: ["data-jp-theme-light"] });
}
