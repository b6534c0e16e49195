site_name: flowscore
theme: readthedocs
strict: true
use_directory_urls: false
hooks: [docs/site/pages.py]
exclude_docs: site/
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
nav:
  - index.md
  - tutorial.md
  - Tasks: [scoring.md, own-data.md, papers.md, models.md, submissions.md, training.md, large-jobs.md, tables.md, reporting.md]
  - Reference: [commands.md, api.md, metrics.md, datasets.md, descriptions.md, presets.md, formats.md, results.md, outputs.md, speed.md]
  - changelog.md
  - contributing.md
