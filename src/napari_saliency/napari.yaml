name: napari-saliency
display_name: Saliency
visibility: public
categories: [Dataset, Image Processing, IO, Measurement, Visualization]
contributions:
  commands:
    - id: napari-saliency.saliency
      title: Saliency
      python_name: napari_saliency.viewer.saliency_widget:SaliencyWidget
  widgets:
    - { command: napari-saliency.saliency, display_name: Saliency, tabify: true }
  menus:
    napari/layers/visualize:
      - command: napari-saliency.saliency
