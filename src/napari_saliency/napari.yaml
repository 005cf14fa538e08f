name: napari-saliency
display_name: Saliency
visibility: public
categories: [Dataset, Image Processing, IO, Measurement, Visualization]
contributions:
  commands:
    - id: napari-saliency.saliency
      title: Saliency
      python_name: napari_saliency.viewer.saliency_widget:SaliencyWidget
    - id: napari-saliency.regions
      title: Hotspots and regions
      python_name: napari_saliency.viewer.regions_widget:RegionsWidget
    - id: napari-saliency.compare
      title: Compare with gaze
      python_name: napari_saliency.viewer.compare_widget:CompareWidget
    - id: napari-saliency.read_fixations
      title: Read fixations
      python_name: napari_saliency.viewer.readers:get_reader
  readers:
    - command: napari-saliency.read_fixations
      filename_patterns: ["*.asc", "*.csv", "*.tsv", "*.txt", "*.xls", "*.xlsx"]
  widgets:
    - { command: napari-saliency.saliency, display_name: Saliency, tabify: true }
    - { command: napari-saliency.compare, display_name: Compare with gaze, tabify: true }
    - { command: napari-saliency.regions, display_name: Hotspots and regions, tabify: true }
  menus:
    napari/layers/visualize:
      - command: napari-saliency.saliency
