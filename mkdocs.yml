site_name: wayforward
use_directory_urls: false
strict: true
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
validation: { omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn }

theme:
  name: material
  font: false # The site loads nothing from elsewhere.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 4 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            docstring_section_style: list
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Start: index.md
  - Tutorials: [tutorials/lender.md, tutorials/researcher.md]
  - How-to guides:
      - how-to/rules.md
      - how-to/graphs.md
      - how-to/plans.md
      - how-to/letters.md
      - how-to/reports.md
      - how-to/deploy.md
      - how-to/from-dice.md
      - how-to/contributing.md
  - Reference:
      - reference/glossary.md
      - reference/api.md
      - reference/rules.md
      - reference/models.md
      - reference/data.md
      - reference/cli.md
      - reference/service.md
      - reference/datasets.md
      - reference/formats.md
      - reference/public.md
      - CHANGELOG.md
  - Explanation:
      - explanation/plans.md
      - explanation/methods.md
      - explanation/limits.md
      - explanation/benchmarks.md
      - explanation/reproduction.md
      - explanation/architecture.md
