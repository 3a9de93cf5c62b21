format: jb-book
root: book/index
parts:
  - caption: Start here
    chapters:
      - file: notebooks/00_primer
        title: Primer
      - file: book/guide
  - caption: I. Does explainability survive drift?
    chapters:
      - file: notebooks/01_data
        title: 1. The data
      - file: notebooks/02_drift
        title: 2. Drift
      - file: notebooks/03_detection
        title: 3. Detection
      - file: notebooks/04_structure
        title: 4. Structure
      - file: notebooks/05_fidelity
        title: 5. Fidelity
      - file: notebooks/06_transfer
        title: 6. Transfer
  - caption: II. Are attributions stable?
    chapters:
      - file: notebooks/07_stability
        title: 7. Stability
      - file: notebooks/08_rocket_league
        title: 8. Rocket League
  - caption: III. What holds up?
    chapters:
      - file: notebooks/09_controls
        title: 9. Controls
      - file: notebooks/10_scenarios
        title: 10. Scenarios
      - file: notebooks/11_replication
        title: 11. Replication
  - caption: IV. The models that people run
    chapters:
      - file: notebooks/12_boosted_trees
        title: 12. Boosted trees
      - file: notebooks/13_audit
        title: 13. The audit
  - caption: V. The answer, and a remedy
    chapters:
      - file: notebooks/14_when
        title: 14. When explanations change
      - file: notebooks/15_other_models
        title: 15. Other models
      - file: notebooks/16_steady_retraining
        title: 16. A steady retrain
  - caption: What it comes to
    chapters:
      - file: book/conclusions
      - file: book/one_dataset
      - file: book/related
  - caption: Reference
    chapters:
      - file: book/glossary
      - file: book/instructors
      - file: book/reference/commands
      - file: book/reference/audit
      - file: book/reference/parameters
      - file: book/reference/tables
      - file: book/reference/results
      - file: book/reference/api
      - file: book/reference/datasets
      - file: book/reference/differences
      - file: book/reference/calibration
      - file: book/reference/performance
      - file: book/contributing
      - file: book/references
