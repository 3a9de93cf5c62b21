title: Do explanations survive drift?
author: the xdrift contributors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [_build, .venv, .uv, .pytest_cache, "**.ipynb_checkpoints"]
bibtex_bibfiles: [book/references.bib]

# For a plain `jupyter-book build .`. `xdrift build` executes with papermill and turns this off.
execute:
  execute_notebooks: force
  timeout: -1

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

sphinx:
  config:
    # Listed in full, because Jupyter Book's own list brings thebe, which needs a network.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_external_toc
      - sphinx_multitoc_numbering
      - sphinx-mathjax-offline
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinxcontrib.bibtex
      - xdrift.publish.sphinx
    autodoc_typehints: none
    bibtex_default_style: plain
    default_role: code
    html_css_files: [xdrift.css]
    html_js_files: [xdrift.js, explorables.js]
    html_show_search_summary: false  # summaries are fetched, which a page opened from disk cannot do
    html_static_path: [book/_static]
    html_theme_options:
      navbar_persistent: []  # otherwise the sidebar button is dead and search shows twice
      home_page_in_toc: true
      extra_footer: Text under CC BY 4.0, code under the MIT licence.
    myst_heading_anchors: 2
    napoleon_custom_sections: [[Attributes, params_style]]  # attributes that share a description stay together
    napoleon_use_param: false  # parameters that share a description are listed together
    nb_code_prompt_hide: Hide the set-up
    nb_code_prompt_show: Show the set-up
    nb_execution_raise_on_error: true
    nb_ipywidgets_js: {}  # no scripts from a CDN
    nb_render_markdown_format: myst
    smartquotes_action: qe  # the two hyphens of an option are no dash
