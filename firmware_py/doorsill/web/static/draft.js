// The lines, areas and placements being edited. Counting goes on with the saved ones until Save.

import { feed, reloadSettings, saveSettings } from "./feed.js";

export const KINDS = { line: "line", zone: "zone", ignore: "ignored" }; // each with the stem of a new one's name

const STORAGE_KEY = "draft";
const NEW_KEY = "new"; // tells the device that a shape has no past, whatever its name

const editable = ({ line, zone, ignore, appliance }) => ({ line, zone, ignore, ...(appliance && { appliance }) });

const named = (appliances, wanted) => appliances.find(({ id }) => id === wanted);
const labelOf = (shape) => shape.name ?? shape.id;
const placeOf = (entry) => JSON.stringify([entry?.position, entry?.heading_deg, Boolean(entry?.pinned)]);

export const draft = {
  shapes: null,
  saved: null, // the settings that the edit began from
  selected: null,
  typed: null, // the appliance whose fields are being typed in, perhaps with the numbers that the file has
  suggested: null, // a line of which the owner has yet to say which side is inside
  corner: null, // of the selected area, if one was tapped

  /** Takes up new settings unless it holds changes, and keeps those through a reload. */
  follow() {
    const kept = !this.saved && JSON.parse(sessionStorage.getItem(STORAGE_KEY));
    if (kept) {
      [this.saved, this.shapes] = [kept.saved, kept.shapes];
      this.suggested = this.shapes.line[kept.suggested] ?? null;
    }
    if (this.saved !== feed.settings && !this.changed) this.reset();
  },

  keep() {
    if (!this.changed) return sessionStorage.removeItem(STORAGE_KEY);
    const suggested = this.shapes.line.indexOf(this.suggested);
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ saved: this.saved, shapes: this.shapes, suggested }));
  },

  reset() {
    const kept = this.selected && [this.kindOf(this.selected), labelOf(this.selected)];
    this.saved = feed.settings;
    this.shapes = structuredClone(editable(feed.settings));
    const same = (shape) => this.kindOf(shape) === kept[0] && labelOf(shape) === kept[1];
    this.selected = (kept && this.all().find(same)) ?? null;
    this.keep();
  },

  get changed() {
    return this.saved !== null && JSON.stringify(this.shapes) !== JSON.stringify(editable(this.saved));
  },

  /** What can be selected. A door that only lends its crossings to a site has no place on the plan. */
  all() {
    return Object.values(this.shapes)
      .flat()
      .filter(({ doors }) => !doors);
  },

  kindOf(shape) {
    return Object.keys(this.shapes).find((kind) => this.shapes[kind].includes(shape));
  },

  add(kind, points) {
    let count = 1;
    while (this.shapes[kind].some(({ name }) => name === `${KINDS[kind]} ${count}`)) count++;
    const name = `${KINDS[kind]} ${count}`;
    this.selected = { key: NEW_KEY, name, points, ...(kind === "line" && { occupancy: true }) };
    this.shapes[kind].push(this.selected);
    return this.selected;
  },

  /** It takes the place of an earlier suggestion that is still in question. */
  suggest(points) {
    if (this.isInQuestion) this.suggested.points = points;
    else this.suggested = this.add("line", points);
    this.selected = this.suggested;
  },

  get isInQuestion() {
    return this.shapes.line.includes(this.suggested);
  },

  addAppliance(id) {
    this.selected = { id };
    this.shapes.appliance.push(this.selected);
  },

  removeSelected() {
    const list = this.shapes[this.kindOf(this.selected)];
    list.splice(list.indexOf(this.selected), 1);
    this.selected = null;
  },

  get canRemoveCorner() {
    const fewest = this.kindOf(this.selected) === "line" ? 2 : 3;
    return this.selected?.points?.length > fewest && this.selected.points.includes(this.corner);
  },

  removeCorner() {
    this.selected.points = this.selected.points.filter((point) => point !== this.corner);
  },

  /** A site's appliances where they are, or where the draft has just put them. The unplaced wait in a row below. */
  appliances() {
    let waiting = 0;
    return this.all()
      .filter(({ id }) => id)
      .map((entry) => {
        const found = named(feed.live.site.appliances, entry.id);
        const isTyped = entry === this.typed && entry === this.selected;
        const isMoved = entry.position && (isTyped || placeOf(entry) !== placeOf(named(this.saved.appliance, entry.id)));
        const { position, heading_deg } = isMoved ? entry : (found ?? {});
        const spot = position ? { position, heading_deg } : { position: [3 * waiting++, -4], heading_deg: 0 };
        return { footprint: [], ...found, ...spot, entry, id: entry.id, isMoved, unplaced: !position };
      });
  },

  /** Whether a new pin will give new coordinates to other appliances too. */
  get movesNeighbours() {
    const cameras = feed.live.site ? this.appliances() : [];
    return cameras.some((it) => it.isMoved && it.entry.pinned) && cameras.some((it) => !it.isMoved && it.agrees);
  },

  async save() {
    const changed = Object.entries(this.shapes).filter(
      ([kind, list]) => JSON.stringify(list) !== JSON.stringify(this.saved[kind]),
    );
    const sent = Object.entries(this.shapes).flatMap(([kind, list]) =>
      list.map((shape) => ({ kind, shape, label: labelOf(shape), text: JSON.stringify(shape) })),
    );
    const edits = Object.fromEntries(changed);
    if (changed.length > 1 && this.movesNeighbours) {
      // The shapes were drawn in the old coordinates, so they must be there for the pin to carry them along.
      const { appliance, ...shapes } = edits;
      await saveSettings(shapes, this.saved);
      await saveSettings({ appliance }, this.saved);
    } else await saveSettings(edits, this.saved);
    await reloadSettings();
    this.resetSince(sent);
  },

  /** Takes up the saved settings, and keeps whatever was drawn, changed or deleted while they were on their way. */
  resetSince(sent) {
    const { shapes, selected } = this;
    this.reset();
    for (const { kind, shape, label, text } of sent) {
      const index = this.shapes[kind].findIndex((saved) => labelOf(saved) === label);
      if (index < 0) continue;
      if (!shapes[kind].includes(shape)) this.shapes[kind].splice(index, 1);
      else if (JSON.stringify(shape) !== text) {
        if (shape.key === NEW_KEY) shape.key = this.shapes[kind][index].key;
        this.shapes[kind][index] = shape;
      }
    }
    for (const [kind, list] of Object.entries(shapes))
      this.shapes[kind].push(...list.filter((shape) => !sent.some((it) => it.shape === shape)));
    if (this.kindOf(selected)) this.selected = selected;
    this.keep();
  },
};
