// Finds room for names. In a crowd many short names are worth more than a few whole ones, so each starts short and grows.
const LENGTHS = [7, 11, 16, 26];
const LETTER = 6.6; // pixels
const LINE = 13;

function shortened(name, most) {
  const letters = [...name];
  return letters.length > most + 1 ? `${letters.slice(0, most).join("").trimEnd()}…` : name;
}

export class Labels {
  boxes = new Map();

  constructor(width, dots, radius) {
    this.width = width;
    for (const dot of dots) this.boxes.set(dot, { ...dot, wide: 2 * radius - 4, tall: 2 * radius - 4 });
  }

  // Each wish has an `element`, its `text`, the `spots` that would do, and maybe `whole` or `always`. Earlier ones go first.
  write(wishes) {
    for (const length of LENGTHS) for (const wish of wishes) this.#grow(wish, wish.whole ? LENGTHS.at(-1) : length);
    for (const wish of wishes) {
      const box = this.boxes.get(wish);
      wish.element.textContent = box?.text ?? "";
      if (box) for (const axis of ["x", "y"]) wish.element.setAttribute(axis, box[axis]);
    }
  }

  #grow(wish, length) {
    const text = shortened(wish.text, length);
    if (this.boxes.get(wish)?.text === text) return;
    const wide = text.length * LETTER + 4;
    const inside = (x) => (x < 0 || x > this.width ? x : Math.min(this.width - wide / 2, Math.max(wide / 2, x)));
    const options = wish.spots.map(({ x, y }) => ({ x: inside(x), y, wide, tall: LINE, text }));
    const box = options.find((option) => this.#isFree(option, wish)) ?? (wish.always && options[0]);
    if (box) this.boxes.set(wish, box);
    else wish.whole = false;
  }

  #isFree(box, wish) {
    for (const [owner, other] of this.boxes) {
      const touches = Math.abs(other.x - box.x) * 2 < other.wide + box.wide && Math.abs(other.y - box.y) * 2 < other.tall + box.tall;
      if (touches && owner !== wish) return false;
    }
    return true;
  }
}
