site_name: ite
site_description: Individual treatment effects
strict: true
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - toc:
      permalink: true
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Analysing:
      - first-analysis.md
      - assumptions.md
      - checks.md
      - designs.md
      - targeting.md
      - launch.md
      - auditing.md
      - paper.md
      - planning.md
      - survival.md
      - panels.md
      - instrument.md
      - dose.md
      - auto.md
      - tables.md
      - report.md
      - neighbours.md
  - Worked analyses:
      - mailing.md
      - rhc.md
      - star.md
  - Extending:
      - composing.md
      - plugins.md
      - training.md
      - questions.md
      - benchmarking.md
      - architecture.md
  - Methods and measurements:
      - statistics.md
      - coverage.md
      - results.md
      - speed.md
  - Reference:
      - reference.md
      - limits.md
      - glossary.md
