"""The Jinja template of report.html.

It is a module, not a data file, so that the page's code digest covers it.
"""

TEMPLATE = """\
{% macro listed(keys) %}
<details{{ " open" if keys | length <= 3 }}>
<summary>{{ "{:,}".format(keys | length) }} run{{ "s" if keys | length > 1 }}</summary>
<ul>{% for key in keys %}<li><code>{{ key.folder }}</code></li>{% endfor %}</ul>
</details>
{% endmacro %}
{% macro contents(kind, parts) %}
<nav class="contents">
{% for name, _ in parts %}<a href="#{{ kind }}-{{ loop.index }}">{{ name }}</a> {% endfor %}
</nav>
{% endmacro %}
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{{ title }}</title>
<style>
:root { --ink: #1c2430; --soft: #566070; --line: #dde2e8; --wash: #f5f7f9; --blue: #0067a1; }
* { box-sizing: border-box; }
body { max-width: 82rem; margin: 0 auto; padding: 2.5rem 1.25rem; background: white;
  color: var(--ink); font: 16px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 2rem; line-height: 1.2; }
h2 { margin: 2.75rem 0 1rem; padding-bottom: .3rem; border-bottom: 1px solid var(--line); }
a { color: var(--blue); }
nav a { margin-right: 1.25rem; }
.contents { margin-bottom: 1.5rem; font-size: .875rem; }
.contents a { display: inline-block; }
header p { max-width: 52rem; }
.notices { margin: 1.25rem 0; padding: .7rem 1rem .7rem 2rem; background: var(--wash);
  border-radius: 6px; }
.counts { display: flex; flex-wrap: wrap; gap: .75rem; padding: 0; list-style: none; }
.counts li, .remark { padding: .5rem 1rem; background: var(--wash);
  border-left: 4px solid var(--status, #98a2b0); }
.counts li { min-width: 8rem; color: var(--soft); }
.counts b { display: block; color: var(--ink); font-size: 1.6rem; line-height: 1.2; }
.ok { --status: #009e73; } .failed { --status: #d55e00; }
.diverged, .warning { --status: #e69f00; }
.remark { margin: .5rem 0; font-size: .9rem; }
.remark p { max-height: 14rem; margin: 0; overflow: auto; white-space: pre-wrap; }
.remark ul { max-height: 14rem; margin: .25rem 0; overflow: auto; }
summary { color: var(--soft); cursor: pointer; }
figure { margin: 0 0 2.5rem; }
figcaption { margin-bottom: .5rem; font-size: 1.1rem; font-weight: 600; }
.scroll { max-height: 85vh; margin-bottom: .6rem; overflow: auto; }
table { border-collapse: separate; border-spacing: 0; font-size: .875rem;
  font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th, td { padding: .35rem .6rem; border-bottom: 1px solid var(--line); vertical-align: baseline; }
th { position: sticky; top: 0; background: white; border-bottom: 2px solid var(--ink);
  vertical-align: bottom; }
.apart td { border-top: 1px solid var(--soft); }
tbody tr { background: white; }
tbody tr:hover, tfoot tr { background: var(--wash); }
td:first-child { position: sticky; left: 0; background: inherit; }
th { z-index: 1; } th:first-child { left: 0; z-index: 2; }
tfoot { font-weight: 600; }
td strong { color: var(--blue); }
td small { display: block; color: var(--soft); font-style: italic; }
.word, td.number { white-space: nowrap; }
.prose { min-width: 7rem; }
.word, .prose { text-align: left; } .number { text-align: right; }
.note, footer { max-width: 60rem; margin: .2rem 0; color: var(--soft); font-size: .8rem; }
img { display: block; max-width: 100%; zoom: .75; }
@media print { .scroll { max-height: none; overflow: visible; } nav { display: none; } }
</style>
</head>
<body>
<header>
<h1>{{ title }}</h1>
{% if description %}
<p>{{ description }}</p>
{% endif %}
<ul class="notices">
<li>The models are untuned: each ran with the fixed settings of this study, and tuning could
change their order.</li>
{% for notice in notices %}
<li>{{ notice }}</li>
{% endfor %}
</ul>
<nav>
<a href="#runs">Runs</a>
{% if tables %}<a href="#tables">Tables</a>{% endif %}
{% if figures %}<a href="#figures">Figures</a>{% endif %}
</nav>
</header>
<main>
<h2 id="runs">Runs</h2>
<ul class="counts">
<li><b>{{ "{:,}".format(planned) }}</b> planned</li>
{% for status, count in counts.items() %}
<li class="{{ status }}"><b>{{ "{:,}".format(count) }}</b> {{ words[status] }}</li>
{% endfor %}
</ul>
{% for (status, reason), keys in gaps.items() %}
<div class="remark {{ status }}">
<p><b>{{ words[status] | capitalize }}</b>{{ ": " ~ reason if reason }}</p>
{{ listed(keys) }}</div>
{% endfor %}
{% for (heading, sentence), keys in remarks.items() %}
<div class="remark warning">
<p><b>{{ heading }}</b>: {{ sentence }}</p>
{{ listed(keys) }}</div>
{% endfor %}
{% if tables %}
<h2 id="tables">Tables</h2>
{{ contents("table", tables) }}
{% for _, table in tables %}
<section id="table-{{ loop.index }}">{{ table | safe }}</section>
{% endfor %}
{% endif %}
{% if figures %}
<h2 id="figures">Figures</h2>
{{ contents("figure", figures) }}
{% for name, source in figures %}
<figure id="figure-{{ loop.index }}"><img alt="Figure: {{ name }}" src="{{ source }}"></figure>
{% endfor %}
{% endif %}
</main>
{% if versions %}
<footer>The runs used {{ versions | join(", ") }}.</footer>
{% endif %}
</body>
</html>
"""
