// Hands a reproducer or an address to the reader.

const CONFIRMATION_MS = 2000;

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Plain http has no `navigator.clipboard`, and a frame or a file may be refused its use.
    const fill = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", fill);
    return copied;
  }
}

function copyButton(label, textNow) {
  const button = make("button", { ariaLive: "polite" }, label);
  button.onclick = async () => {
    button.textContent = (await copy(textNow())) ? "Copied" : "The browser refuses to copy";
    setTimeout(() => (button.textContent = label), CONFIRMATION_MS);
  };
  return button;
}

const reproducerPath = (check) => check.repro && check.repro + (check.reproPlace ? "" : " (in the run folder, not in this page)");

// Adds its buttons to `actions`, and its text below them.
async function addReproducer(actions, check) {
  if (!check.reproPlace) return;
  const [bundle, position] = check.reproPlace;
  const script = (await unpack(`bundle-${bundle}`))[position];
  const save = () => {
    const href = URL.createObjectURL(new Blob([script], { type: "text/x-python" }));
    make("a", { href, download: check.repro.split("/").pop() }).click();
  };
  actions.append(copyButton("Copy reproducer", () => script), make("button", { onclick: save }, "Save reproducer"));
  actions.after(make("pre", { className: "reproducer" }, script));
}
