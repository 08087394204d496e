// Turns what `tmux capture-pane -e` prints into an SVG.
const [CELL, LINE, MARGIN, TEXT] = [8.4, 20, 16, "#d4d4d4"];

function paletteColour(index: number): string {
  if (index >= 232) return `rgb(${Array(3).fill(8 + (index - 232) * 10)})`;
  const levels = [36, 6, 1].map((step) => Math.floor((index - 16) / step) % 6);
  return index < 16 ? TEXT : `rgb(${levels.map((level) => level && 55 + level * 40)})`;
}

/** Draws the lines `from` to `to`. Every character must be one column wide. */
export function svgOf(capture: string, from: number, to: number, columns: number): string {
  const style = { fill: TEXT, bold: false };
  const restyle = (codes: number[]): void => {
    for (let code = codes.shift(); code !== undefined; code = codes.shift()) {
      if (code === 0 || code === 39) style.fill = TEXT;
      if (code === 0 || code === 1 || code === 22) style.bold = code === 1;
      if (code !== 38 && code !== 48) continue;
      const colour = codes.shift() === 2 ? `rgb(${codes.splice(0, 3)})` : paletteColour(codes.shift() ?? 0);
      if (code === 38) style.fill = colour;
    }
  };
  const texts: string[] = [];
  for (const [row, line] of capture.split("\n").entries()) {
    let column = 0;
    for (const [index, part] of line.split("\x1b").entries()) {
      const [, codes, text = part] = (index && /^\[([\d;]*)m(.*)$/.exec(part)) || [];
      if (codes !== undefined) restyle(codes.split(";").map(Number));
      for (const { 0: words, index: at } of row >= from && row <= to ? text.matchAll(/\S+( \S+)*/g) : []) {
        const place = `x="${(MARGIN + (column + at) * CELL).toFixed(1)}" y="${MARGIN + (row - from) * LINE + 14}"`;
        const look = `textLength="${(words.length * CELL).toFixed(1)}" fill="${style.fill}"${style.bold ? ' font-weight="bold"' : ""}`;
        texts.push(`<text ${place} ${look}>${words.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`)}</text>`);
      }
      column += text.length;
    }
  }
  const [width, height] = [columns * CELL + 2 * MARGIN, (to - from + 1) * LINE + 2 * MARGIN];
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="14">
<title>Belay's live view: what needs you, and then a workflow's steps by phase</title>
<rect width="100%" height="100%" rx="8" fill="#18181e"/>
${texts.join("\n")}
</svg>
`;
}
