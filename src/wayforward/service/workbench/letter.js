// The letter for the chosen plan. It is shown in a frame of its own, in which nothing can run.
import { useEffect, useRef, useState } from "./vendor/hooks.js";
import { useResult } from "./service.js";
import { capital, Field, html, Problem, save } from "./words.js";

const languageName = (locale) => capital(new Intl.DisplayNames([locale], { type: "language" }).of(locale));

function Sheet({ frame, text, isPage, locale }) {
  const [isLoaded, setLoaded] = useState(false);
  useEffect(() => {
    if (!isLoaded) return;
    const sheet = frame.current.contentDocument;
    sheet.documentElement.innerHTML = isPage ? text : `<title>Letter</title><pre style="white-space: pre-wrap"></pre>`;
    if (!isPage) sheet.querySelector("pre").textContent = text;
    sheet.documentElement.lang = locale;
    frame.current.style.height = `${sheet.documentElement.offsetHeight + 8}px`;
  }, [isLoaded, text]);
  return html`<iframe ref=${frame} title="The letter" src="workbench/letter.html" sandbox="allow-same-origin allow-modals" onLoad=${() => setLoaded(true)}></iframe>`;
}

/** `asked` is null while the plans are out of date, and `locale` until the letter is wanted. */
export function Letter({ about, asked, locale, setLocale }) {
  const frame = useRef(), isPage = about.letter_forms.includes("html");
  const [picked, pick] = useState(about.locales.includes(locale) ? locale : about.locales[0]);
  const { result, error, retry, isWaiting } = useResult("letters", locale && asked && { ...asked, locale: picked, html: isPage });
  const download = () => save(`letter.${isPage ? "html" : "txt"}`, result.letter, `text/${isPage ? "html" : "plain"};charset=utf-8`);
  return html`<section class="card letter" aria-labelledby="letter">
    <h2 id="letter">The letter${asked?.n_plans > 1 && `, with plan ${asked.plan + 1} first`}</h2>
    <div class="change">
      <${Field} id="language" label="Language" control=${(own) => html`<select ...${own} value=${picked} onChange=${({ target }) => (pick(target.value), setLocale(target.value))}>
        ${about.locales.map((one) => html`<option value=${one} lang=${one}>${languageName(one)}</option>`)}
      </select>`} />
      <button class="primary" aria-disabled=${Boolean(locale) && !result} onClick=${() => (locale ? result && frame.current.contentWindow.print() : setLocale(picked))}>${locale ? "Print" : "Write the letter"}</button>
      ${locale && html`<button aria-disabled=${!result} onClick=${() => result && download()}>Download</button>`}
    </div>
    <${Problem} text=${error} retry=${retry} />
    <p role="status" class="quiet">${locale && (isWaiting ? "Writing…" : !asked && "The letter waits until the plans are up to date.")}</p>
    ${result && html`<${Sheet} ...${{ frame, isPage }} text=${result.letter} locale=${picked} />`}
  </section>`;
}
