const [search, wanted, matches, filters] = ["search", "status", "matches", "filters"].map((id) =>
  document.getElementById(id),
);
// Without separators, 12000 finds 12,000.
const plain = (text) => text.normalize().toLowerCase().replace(/(\d),(?=\d{3})/g, "$1");
const cards = Array.from(document.querySelectorAll("article"), (card) => ({
  card,
  title: plain(card.querySelector("h3").textContent),
  text: plain(card.textContent),
}));

// A word matches from its start, so that "male" does not find "female". Scripts without spaces match anywhere.
function pattern(word) {
  const start = /^[a-z]/.test(word) ? "(?<![a-z])" : "";
  return new RegExp(start + word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
}

function filter() {
  const query = plain(search.value).trim();
  const patterns = query.split(/\s+/).filter(Boolean).map(pattern);
  const isTitle = cards.some(({ title }) => title === query);
  let shown = 0;
  for (const { card, title, text } of cards) {
    const found = isTitle ? title === query : patterns.every((one) => one.test(text));
    card.hidden = !found || (wanted.value !== "" && card.dataset.status !== wanted.value);
    shown += !card.hidden;
  }
  const counts = [shown, cards.length].map((count) => count.toLocaleString("en"));
  matches.textContent = query || wanted.value ? `Showing ${counts[0]} of ${counts[1]} listed rows.` : "";
}

filters.hidden = cards.length === 0;
filters.addEventListener("input", filter);
filter();
