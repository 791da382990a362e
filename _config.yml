title: Linear Models and Support Vector Machines
author: The linmodlib authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", _build, coursework, gradebook, data, docs, tests, benchmarks, "**.ipynb_checkpoints"]

# With an address here, pages get Binder and repository buttons.
# The publishing workflow supplies its own repository's address instead.
repository:
  url: ""
  branch: main

execute:
  # _ext/fresh_outputs.py runs every notebook at every build.
  execute_notebooks: "off"
  stderr_output: error

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath, smartquotes]

html:
  extra_footer: Text under CC BY 4.0, code under the MIT licence. The data keep their own terms.

sphinx:
  recursive_update: true
  extra_extensions: [sphinx_proof, sphinx_exercise, sphinx.ext.autodoc, sphinx.ext.napoleon]
  local_extensions:
    _ext: .
  config:
    language: en_GB
    html_context:
      default_mode: auto
    html_theme_options:
      navbar_persistent: []
      pygments_light_style: github-light-high-contrast
      pygments_dark_style: github-dark-high-contrast
    mathjax3_config:
      # The menu's other renderers and its explorer are not part of the site.
      options: {enableMenu: false}
    nb_merge_streams: true
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    default_role: literal
    toc_object_entries_show_parents: hide
    autodoc_typehints: none
    autodoc_member_order: bysource
    napoleon_use_param: false
    napoleon_use_rtype: false
    napoleon_custom_sections: [[Attributes, params_style]]
    # Without this, the attribute coef_ is shown as coef.
    strip_signature_backslash: true
    # Docstrings describe types in words, which are not targets.
    nitpick_ignore_regex: [["py:(class|exc|obj)", ".*"]]
