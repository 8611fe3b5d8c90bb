// The frame: the three screens, the token, and word of a server that has stopped.
import { render } from "preact";
import { useEffect, useRef, useState } from "./vendor/hooks.js";
import { Case, hasWork, NEW_CASE } from "./case.js";
import { Cases } from "./cases.js";
import { Portfolio, usePortfolio } from "./portfolio.js";
import { call, connection, keep, recall, unlock, useKept } from "./service.js";
import { Field, html, Problem } from "./words.js";

const SCREENS = { case: "This case", cases: "All cases", portfolio: "Portfolio" };
const screenInAddress = () => Object.keys(SCREENS).find((name) => `#${name}` === location.hash);

function Token({ wasRefused }) {
  const [token, setToken] = useState("");
  const [isOdd, setOdd] = useState(false);
  const submit = (event) => {
    event.preventDefault();
    const isToken = /^[!-~]+$/.test(token.trim());
    setOdd(!isToken);
    if (isToken) unlock(token.trim());
  };
  return html`<form class="card narrow" onSubmit=${submit}>
    <h1>Sign in</h1>
    <${Field} id="token" label="Access token" hint="Whoever runs this service can give it to you."
      control=${(own) => html`<input ...${own} type="password" autocomplete="off" autofocus required onInput=${(event) => setToken(event.target.value)} />`} />
    <${Problem} text=${(wasRefused || isOdd) && "That token is not the right one."} />
    <button class="primary">Sign in</button>
  </form>`;
}

function Workbench({ about, screen }) {
  const [file, setFile] = useState(() => recall("file", null));
  const [isKept, setKept] = useState(true);
  const [current, setCurrent] = useKept("case", NEW_CASE);
  const portfolio = usePortfolio(about, file);
  const open = (next) => {
    portfolio.clear();
    setFile(next);
    setKept(keep("file", next));
  };
  const choose = (title, cells, flaw = "") => {
    if (JSON.stringify([title, cells]) !== JSON.stringify([current.title, current.opened])) {
      if (hasWork(current) && !confirm(`Open ${title}, and clear what was entered for ${current.title}?`)) return;
      setCurrent({ ...NEW_CASE, turn: current.turn + 1, title, flaw, opened: cells, typed: cells, sent: flaw ? null : cells });
    }
    location.hash = "case";
  };
  if (screen === "cases") return html`<${Cases} ...${{ about, file, isKept, open, choose }} outcomes=${portfolio.outcomes} />`;
  if (screen === "portfolio") return html`<${Portfolio} ...${{ about, file, portfolio }} />`;
  return html`<${Case} key="${current.turn} ${about.run}" ...${{ about, current, setCurrent }} />`;
}

function App() {
  const [about, setAbout] = useState(null);
  const [problem, setProblem] = useState("");
  const [state, setState] = useState("up");
  const [chosen, setChosen] = useState(screenInAddress);
  const main = useRef();
  useEffect(() => {
    const isLocked = (own) => own === "locked" || own === "refused";
    let wasAway = false;
    const describe = () => call("schema").then(setAbout, (error) => setProblem(error.message));
    connection.addEventListener("state", ({ detail }) => {
      setState(detail);
      if (detail === "up" && wasAway) describe(); // It may have come back with other rules, so the case is asked afresh.
      wasAway = detail === "down" || (wasAway && isLocked(detail));
    });
    addEventListener("hashchange", () => {
      setChosen((last) => screenInAddress() ?? last);
      main.current.focus({ preventScroll: true });
      scrollTo(0, 0);
    });
    describe();
  }, []);
  const screen = chosen ?? (about?.has_examples ? "cases" : "case");
  const isLocked = state === "locked" || state === "refused";
  useEffect(() => void (document.title = `${SCREENS[screen]} · wayforward`), [screen]);
  return html`
    <header class="top">
      <span class="brand"><img src="workbench/icon.svg" alt="" width="24" height="24" /> wayforward</span>
      <nav aria-label="Screens" hidden=${isLocked}>
        ${Object.entries(SCREENS).map(([name, label]) => html`<a href="#${name}" aria-current=${name === screen ? "page" : undefined}>${label}</a>`)}
      </nav>
    </header>
    <main ref=${main} tabindex="-1">
      <div role="alert" class="away">${state === "down" && html`<p>The service is not answering. Nothing that you typed is lost, and this page keeps trying.</p>`}</div>
      <${Problem} text=${problem} />
      ${isLocked && html`<${Token} wasRefused=${state === "refused"} />`}
      <div hidden=${isLocked}>${about && html`<${Workbench} ...${{ about, screen }} />`}</div>
    </main>`;
}

render(html`<${App} />`, document.getElementById("app"));
