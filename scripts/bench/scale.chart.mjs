// Draws save time against session length, both on logarithmic axes.
const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [720, 380, 84, 560, 64, 316];
const SERIES = [
  { name: 'stet', column: 1, colour: '#0b6bcb' },
  { name: 'delete and insert', column: 2, colour: '#b8500f' },
];

const text = (x, y, content, attributes = '') => `<text x="${x}" y="${y}" ${attributes}>${content}</text>`;
const milliseconds = (ms) => `${Number(ms.toPrecision(2)).toLocaleString('en')} ms`;

function logarithmic(low, high, from, to) {
  return (value) => Math.round(from + ((to - from) * Math.log(value / low)) / Math.log(high / low));
}

/** `rows` is [[length, stet's milliseconds, delete and insert's]]. */
export function saveTimeChart(rows) {
  const powers = rows.flatMap((row) => row.slice(1).map(Math.log10));
  const [lowest, highest] = [Math.floor(Math.min(...powers)), Math.ceil(Math.max(...powers))];
  const ticks = Array.from({ length: highest - lowest + 1 }, (_, i) => 10 ** (lowest + i));
  const x = logarithmic(rows[0][0], rows.at(-1)[0], LEFT + 16, RIGHT);
  const y = logarithmic(ticks[0], ticks.at(-1), BOTTOM, TOP);

  const grid = ticks.map(
    (ms) =>
      `<path d="M${LEFT} ${y(ms)}H${RIGHT}" stroke="#ddd"/>` +
      text(LEFT - 8, y(ms) + 4, milliseconds(ms), 'text-anchor="end"'),
  );
  const lengths = rows.map(([length]) =>
    text(x(length), BOTTOM + 22, length.toLocaleString('en'), 'text-anchor="middle"'),
  );
  const lines = SERIES.flatMap(({ name, column, colour }) => {
    const last = rows.at(-1)[column];
    const points = rows.map((row) => `${x(row[0])},${y(row[column])}`).join(' ');
    return [
      `<polyline points="${points}" fill="none" stroke="${colour}" stroke-width="2.5"/>`,
      ...rows.map((row) => `<circle cx="${x(row[0])}" cy="${y(row[column])}" r="4" fill="${colour}"/>`),
      text(RIGHT + 14, y(last) - 3, name, `fill="${colour}" font-weight="bold"`),
      text(RIGHT + 14, y(last) + 14, milliseconds(last), `fill="${colour}"`),
    ];
  });
  const title = 'Time to save one more message';
  return `${[
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" width="${WIDTH}" height="${HEIGHT}" ` +
      'role="img" font-family="sans-serif" font-size="13" fill="#444">',
    `<title>${title}</title><rect width="${WIDTH}" height="${HEIGHT}" fill="#fff"/>`,
    text(20, 26, title, 'font-size="17" font-weight="bold" fill="#111"'),
    text(20, 45, 'Median, synced to disk. Both axes are logarithmic.'),
    ...grid,
    ...lengths,
    ...lines,
    text((LEFT + RIGHT) / 2, HEIGHT - 16, 'Messages in the session', 'text-anchor="middle"'),
    '</svg>',
  ].join('\n')}\n`;
}
