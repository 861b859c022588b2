site_name: aces-gym
site_description: Train and benchmark cyber-defence agents on CAGE Challenges 2 and 4
site_dir: build/site
use_directory_urls: false  # so that the site also opens from its files

theme:
  name: material
  font: false  # the site loads nothing from other hosts
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How to:
      - environment.md
      - training.md
      - benchmarking.md
      - results.md
      - networks.md
      - rules.md
      - red.md
      - cyborg-code.md
      - baselines.md
      - cage4.md
      - language-models.md
      - aces.md
      - sdl.md
      - compiler.md
  - Background:
      - engines.md
      - measurements.md
      - architecture.md
  - Reference:
      - Commands: reference-commands.md
      - Environments: reference-envs.md
      - Agents, training and studies: reference-studies.md
      - ACES: reference-aces.md
      - glossary.md

extra_css: [site.css]
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
not_in_nav: /repository/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the anchors that GitHub makes

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., compiler]
          options:
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false
            line_length: 76
