sure_sources(check.c focal_loss.c overlaps.c pixel_nms.c roi.c soft_nms.c)
sure_kernels(roi SOURCE cpu/roi.c DTYPES ${SURE_FLOATS})
sure_kernels(focal_loss SOURCE cpu/focal_loss.c DTYPES f32 f64)
sure_kernels(overlaps SOURCE cpu/overlaps.c DTYPES f32 f64)
sure_kernels(pixel_boxes SOURCE cpu/pixel_boxes.c DTYPES f32 f64)
sure_kernels(soft_nms SOURCE cpu/soft_nms.c DTYPES f32 f64)
sure_cuda_sources(cuda/focal_loss.cu cuda/overlaps.cu cuda/pixel_boxes.cu cuda/roi.cu
                  cuda/soft_nms.cu)
