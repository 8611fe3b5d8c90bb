// A file of cases: opening it, and finding a person in it.
import { useMemo, useRef, useState } from "./vendor/hooks.js";
import { call, useKept } from "./service.js";
import { amount, capital, count, Field, html, isBlank, Problem, STATUSES, Table } from "./words.js";

const PAGE = 25, MOST_GROUPS = 50;
const EVERYONE = { search: "", column: "", value: "", status: "", sort: null, page: 0 };
const collator = new Intl.Collator("en", { numeric: true });

const featureOf = (about, name) => about.features.find((one) => one.columns.length === 1 && one.columns[0] === name);
export const labelOf = (about, name) => capital(featureOf(about, name)?.label ?? name);

export function cellsOf(about, file, row) {
  return Object.fromEntries(about.columns.map((name) => [name, file.rows[row][file.columns.indexOf(name)] ?? null]));
}

/** The first column that the assessment does not read, if no two rows share a value in it. */
export function idColumn(about, file) {
  return file.columns.findIndex((name, at) => !about.columns.includes(name) && new Set(file.rows.map((row) => row[at])).size === file.rows.length);
}

/** The columns with few enough values to be groups, each with its place and those values. */
export function groupings(file) {
  const all = file.columns.map((name, at) => ({ name, at, values: [...new Set(file.rows.map((row) => String(row[at] ?? "")))] }));
  return all.filter(({ values }) => values.length > 1 && values.length <= Math.min(MOST_GROUPS, file.rows.length - 1));
}

function Opener({ about, open, file }) {
  const [state, setState] = useState({});
  const stop = useRef();
  const load = async (given, options = {}) => {
    stop.current?.abort();
    const own = (stop.current = new AbortController());
    setState({ isWaiting: true });
    try {
      if (given?.size > about.limits.max_file_bytes) throw new Error(`A file may have at most ${about.limits.max_file_bytes / 1e6} MB.`);
      const kind = given?.name.match(/\.([a-z]{2,8})$/i)?.[1].toLowerCase() ?? "csv";
      const read = await (given ? call(`read?${new URLSearchParams({ kind, ...options })}`, new Blob([await given.arrayBuffer()]), own.signal) : call("examples", undefined, own.signal));
      open({ ...read, name: given?.name ?? "Made-up applicants" });
      setState({});
    } catch (error) {
      if (!own.signal.aborted) setState({ given, problem: error.message });
    }
  };
  const again = (event) => {
    event.preventDefault();
    load(state.given, Object.fromEntries([...new FormData(event.target)].filter(([, value]) => value)));
  };
  const chosen = ({ target }) => target.files[0] && load(target.files[0]).then(() => (target.value = ""));
  return html`<div class="card opener">
    <div class="change">
      <${Field} id="file" label=${file ? "Open another file" : "Open a file of cases"} hint="CSV, Excel, Parquet or JSON Lines. The service reads it, and keeps nothing."
        control=${(own) => html`<input ...${own} type="file" onChange=${chosen} />`} />
      ${about.has_examples && !file && html`<button class="primary" onClick=${() => load()}>Open the made-up applicants</button>`}
      ${file && html`<button onClick=${() => open(null)}>Close this file</button>`}
    </div>
    <p role="status" class="working">${state.isWaiting && "Reading…"}</p>
    <${Problem} text=${state.problem} />
    ${state.problem?.match(/--(decimal|sheet|separator|encoding)/) && html`<form class="change" onSubmit=${again}>
      ${["decimal", "separator", "encoding", "sheet"].filter((name) => state.problem.includes(`--${name}`)).map((name) => html`<${Field} id=${name} label=${name === "decimal" ? "Decimal mark" : capital(name)}
        control=${(own) => (name === "decimal" ? html`<select ...${own} name=${name}><option value=".">Point: 1.5</option><option value=",">Comma: 1,5</option></select>` : html`<input ...${own} name=${name} />`)} />`)}
      <button>Read it this way</button>
    </form>`}
  </div>`;
}

function compare(first, second, way) {
  if (isBlank(first) || isBlank(second)) return isBlank(first) - isBlank(second);
  return way * (typeof first === "number" && typeof second === "number" ? first - second : collator.compare(first, second));
}

function List({ about, file, outcomes, choose }) {
  const [view, setView] = useKept("view", EVERYONE);
  const set = (change) => setView((last) => ({ ...last, page: 0, ...change }));
  const [id, groups, texts] = useMemo(() => [idColumn(about, file), groupings(file), file.rows.map((row) => row.join("\n").toLowerCase())], [file]);
  const group = groups.find((one) => one.name === view.column);
  const sorted = useMemo(() => {
    const rows = [...file.rows.keys()];
    return view.sort ? rows.sort((one, other) => compare(file.rows[one][view.sort.at], file.rows[other][view.sort.at], view.sort.way)) : rows;
  }, [file, view.sort]);
  const words = view.search.toLowerCase().split(/\s+/).filter(Boolean);
  const isShown = (row) =>
    words.every((word) => texts[row].includes(word)) &&
    (!group || view.value === "" || String(file.rows[row][group.at] ?? "") === group.values[view.value]) &&
    (!view.status || !outcomes.length || outcomes[row]?.status === view.status);
  const rows = sorted.filter(isShown), last = Math.max(Math.ceil(rows.length / PAGE) - 1, 0), page = Math.min(view.page, last);
  const places = [...file.columns.keys()].filter((at) => at !== id), features = file.columns.map((name) => featureOf(about, name));
  const head = (at) => html`<th scope="col" aria-sort=${view.sort?.at === at ? (view.sort.way > 0 ? "ascending" : "descending") : undefined}>
    <button class="sort" onClick=${() => set({ sort: { at, way: view.sort?.at === at ? -view.sort.way : 1 } })}>${labelOf(about, file.columns[at])}</button></th>`;
  const select = (key, label, options, change = {}) => html`<${Field} id="by-${key}" label=${label} control=${(own) => html`<select ...${own} value=${view[key]} onChange=${({ target }) => set({ [key]: target.value, ...change })}>
    <option value="">Any</option>${options.map(([value, text]) => html`<option value=${value}>${text}</option>`)}</select>`} />`;
  const title = (row) => (id < 0 ? `Case ${row + 1}` : String(file.rows[row][id] ?? `Case ${row + 1}`));
  return html`<section class="card" aria-label="The cases">
    <div class="filters">
      <${Field} id="search" label="Search" control=${(own) => html`<input ...${own} type="search" autocomplete="off" value=${view.search} onInput=${({ target }) => set({ search: target.value })} />`} />
      ${select("column", "Filter by", groups.map((one) => [one.name, labelOf(about, one.name)]), { value: "" })}
      ${group && select("value", "Value", group.values.map((value, at) => [at, value || "Blank"]).sort((one, other) => collator.compare(one[1], other[1])))}
      ${outcomes.length > 0 && select("status", "Answer", Object.entries(STATUSES))}
    </div>
    <${Table} label="Cases" head=${[id < 0 ? "Case" : head(id), ...(outcomes.length ? ["Answer"] : []), ...places.map(head)]}>
      ${rows.slice(page * PAGE, (page + 1) * PAGE).map((row) => html`<tr key=${row}>
        <th scope="row"><button class="link" onClick=${() => choose(title(row), cellsOf(about, file, row), file.problems[row])}>${title(row)}</button>
          ${file.problems[row] && html` <span class="tag warn">Needs a look</span>`}</th>
        ${outcomes.length > 0 && html`<td>${STATUSES[outcomes[row]?.status]}</td>`}
        ${places.map((at) => html`<td>${features[at]?.kind === "number" ? amount(file.rows[row][at], features[at].unit && { ...features[at].unit, after: features[at].unit.after.split(" ")[0] }) : String(file.rows[row][at] ?? "")}</td>`)}
      </tr>`)}
    <//>
    <div class="heading">
      <p role="status">${rows.length ? `${(page * PAGE + 1).toLocaleString("en")} to ${Math.min((page + 1) * PAGE, rows.length).toLocaleString("en")} of ${count(rows.length, "case")}` : "No case matches."}</p>
      <button aria-disabled=${page === 0} onClick=${() => set({ page: Math.max(page - 1, 0) })}>Previous</button>
      <button aria-disabled=${page === last} onClick=${() => set({ page: Math.min(page + 1, last) })}>Next</button>
    </div>
  </section>`;
}

export function Cases({ about, file, isKept, open, outcomes, choose }) {
  const [turn, setTurn] = useState(0);
  const replace = (next) => {
    sessionStorage.removeItem("view");
    setTurn((last) => last + 1);
    open(next);
  };
  return html`<div class="heading"><h1>${file?.name ?? "All cases"}</h1></div>
    <${Opener} ...${{ about, file }} open=${replace} />
    ${file && !isKept && html`<p class="notice">This file is too large for the tab to remember, so open it again after a reload.</p>`}
    ${file && html`<${List} key=${turn} ...${{ about, file, outcomes, choose }} />`}`;
}
