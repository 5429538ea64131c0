// Places a directed graph in columns, left to right.

const COLUMN_GAP = 44;
const ROW_GAP = 14;
const SWEEPS = 4;

/**
 * Gives each of `boxes` ({width, height}) an x and a y, and each of `links` ({from, to}) the `lanes` by which it
 * crosses the columns between its ends. Returns the size of the whole.
 */
export function arrange(boxes, links) {
  const columns = rank(boxes, links);
  for (const box of boxes) Object.assign(box, { before: [], after: [] });
  for (const link of links) {
    link.lanes = [];
    let previous = link.from;
    for (let column = link.from.rank + 1; column <= link.to.rank; column++) {
      const next = column === link.to.rank ? link.to : { width: 0, height: 0, before: [], after: [] };
      if (next !== link.to) {
        columns[column].push(next);
        link.lanes.push(next);
      }
      previous.after.push(next);
      next.before.push(previous);
      previous = next;
    }
  }
  for (const column of columns) stack(column, () => 0);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of columns.toReversed()) align(column, "after");
    for (const column of columns) align(column, "before");
  }
  return spread(columns);
}

/** A box goes one column after its furthest parent. Folded groups can form a cycle, which is cut where it is met. */
function rank(boxes, links) {
  const outgoing = Map.groupBy(links, (link) => link.from);
  const waiting = new Map(boxes.map((box) => [Object.assign(box, { rank: 0 }), 0]));
  for (const { to } of links) waiting.set(to, waiting.get(to) + 1);
  const ready = boxes.filter((box) => !waiting.get(box));
  const columns = [];
  while (waiting.size) {
    const box = ready.shift() ?? waiting.keys().next().value;
    waiting.delete(box);
    (columns[box.rank] ??= []).push(box);
    for (const { to } of outgoing.get(box) ?? []) {
      if (!waiting.has(to)) continue;
      to.rank = Math.max(to.rank, box.rank + 1);
      waiting.set(to, waiting.get(to) - 1);
      if (!waiting.get(to)) ready.push(to);
    }
  }
  return columns;
}

export const middle = (box) => box.y + box.height / 2;

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** Moves each box towards its neighbours on one side, which also undoes most crossings. */
function align(column, side) {
  const wish = new Map(column.map((box) => [box, box[side].length ? mean(box[side].map(middle)) : middle(box)]));
  column.sort((one, other) => wish.get(one) - wish.get(other));
  stack(column, (box) => wish.get(box));
}

function stack(column, wish) {
  let floor = -Infinity;
  for (const box of column) {
    box.y = Math.max(floor, wish(box) - box.height / 2);
    floor = box.y + box.height + ROW_GAP;
  }
  const pushed = mean(column.map((box) => middle(box) - wish(box)));
  for (const box of column) box.y -= pushed;
}

function spread(columns) {
  const all = columns.flat();
  const top = all.reduce((least, box) => Math.min(least, box.y), Infinity);
  let x = 0;
  for (const column of columns) {
    const width = column.reduce((most, box) => Math.max(most, box.width), 0);
    for (const box of column) Object.assign(box, { x, y: box.y - top, reach: width });
    x += width + COLUMN_GAP;
  }
  return { width: Math.max(0, x - COLUMN_GAP), height: all.reduce((most, box) => Math.max(most, box.y + box.height), 0) };
}
