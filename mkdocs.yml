site_name: leakaudit
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.superfences
  - tables
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - index.md
  - Guides:
      - guides/model.md
      - guides/other-models.md
      - guides/outsiders.md
      - guides/harden.md
      - guides/defenses.md
      - guides/attribute.md
      - guides/tables.md
      - guides/language.md
      - guides/language-corpus.md
      - guides/language-walkthrough.md
      - guides/unlearning.md
      - guides/release.md
      - guides/files.md
  - Reports:
      - report.md
      - glossary.md
      - findings/membership.md
      - findings/harden.md
      - findings/defenses.md
      - findings/attribute.md
      - findings/tables.md
      - findings/language.md
      - findings/unlearning.md
  - Methods:
      - methods/membership.md
      - methods/learned-attack.md
      - methods/tree-files.md
      - methods/rebuilt-rows.md
      - methods/stored-data.md
      - methods/ml-leaks.md
      - methods/hardening.md
      - methods/defenses.md
      - methods/attribute.md
      - methods/tables.md
      - methods/language.md
      - methods/unlearning.md
  - Studies:
      - studies/ml-leaks.md
      - studies/credit.md
      - studies/warfarin.md
      - studies/tables.md
      - studies/language.md
      - studies/unlearning.md
  - Reference:
      - reference/api.md
      - reference/commands.md
      - benchmarks.md
      - architecture.md
