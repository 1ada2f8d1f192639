// Shows a picture as large as the screen, and flips between those of its photo.

const dialog = document.getElementById("enlarged");
const [title, picture, tabs] = ["h2", "img", ".tabs"].map((part) => dialog.querySelector(part));

function enlarge(example, index) {
  const pictures = [...example.querySelectorAll("img")];
  const show = (chosen) => {
    index = (chosen + pictures.length) % pictures.length;
    picture.src = pictures[index].src;
    picture.alt = pictures[index].alt;
    [...tabs.children].forEach((tab, i) => (tab.ariaPressed = i === index));
    tabs.children[index].focus();
  };
  title.textContent = example.querySelector("bdi").textContent;
  tabs.replaceChildren(
    ...pictures.map(({ alt }, i) =>
      Object.assign(document.createElement("button"), { textContent: alt, onclick: () => show(i) }),
    ),
  );
  dialog.onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) show(index + step);
  };
  dialog.showModal();
  show(index);
}

for (const example of document.querySelectorAll(".example"))
  example
    .querySelectorAll("button")
    .forEach((button, index) => (button.onclick = () => enlarge(example, index)));
