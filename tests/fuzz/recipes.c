#include "recipes.h"

#define REDUCTIONS "reduce_slots softmax_slots logsumexp_slots std_slots"
#define SLOTS "slots=0 reduce=R/2 arg=none "
#define WINNERS "reduce=2+R/2-R/4 arg=? "
#define CONVOLUTIONS "deform_conv deform_conv_backward"
#define GROUPS "c:G*Q*(a+1) m:G*(f+1) bias=?real[m] groups=?G offset_groups=?Q "
#define SEARCHES "knn radius nearest knn_padded radius_padded ball_query"
#define SEARCH "k=k+1 max_num_neighbors=k+1 min_radius=0 max_radius=positive distance=? "
#define GRAPHS "graclus graclus_sizes random_walk"
#define WALKS "start=index[s]<n walk_length=l edges=? "
#define PRIORS "priors=positive[p+1,4] variances=positive[2] "

const recipe recipes[] = {
    /* Scatter. */
    {REDUCTIONS, "src=real[e,c] index=index[e]<n dim=0 dim_size=?n initial=?real[n,c] " SLOTS},
    {REDUCTIONS, "src=real[b,e,c] index=index[e]<n dim=1 dim_size=?n initial=?real[b,n,c] " SLOTS},
    {REDUCTIONS, "src=real[b,e] index=index[b,e]<n dim=-1 dim_size=?n initial=?real[b,n] " SLOTS},
    {REDUCTIONS, "src=real[e,c] index=index[e,c]<n dim=0 dim_size=?n initial=?real[n,c] " SLOTS},
    {REDUCTIONS, "src=real[e] index=index[e]<n dim=0 dim_size=?n initial=?real[n] " SLOTS},
    {REDUCTIONS, "src=real[A,B,e,C,1,D,1,c] index=index[A,1,e]<n dim=2 dim_size=?n " SLOTS},
    {"reduce_slots", "src=real[e,c] index=index[e]<n dim=0 initial=?real[n,c] slots=0 arg=none"},
    {"reduce_slots", "src=real[e,c] index=index[e]<n dim=0 initial=?real[n,c] slots=0 " WINNERS},
    {"reduce_slots", "src=real[e,c] index=index[e,c]<n dim=0 initial=?real[n,c] slots=0 " WINNERS},
    {"reduce_slots", "src=real[e] index=index[e]<n dim=0 initial=?real[n] slots=0 " WINNERS},
    {"reduce_slots", "src=real[b,e] index=index[b,e]<n dim=1 initial=?real[b,n] slots=0 arg=none"},
    {"reduce_slots", "src=real[e,c] index=sorted[e]<n initial=?real[n,c] slots=1 arg=none"},
    {"reduce_slots", "src=real[b,e] index=sorted[b,e]<n dim_size=?n slots=1 " WINNERS},
    {"reduce_slots", "src=real[e,c] index=offsets[n+1]<e initial=?real[n,c] slots=2 arg=none"},
    {"reduce_slots", "src=real[b,e,c] index=sorted[b,n]<e+1 slots=2 " WINNERS},
    {"gather_slots", "src=real[n,c] index=index[e]<n dim=0 slots=S/2 length=?e initial=?real[e,c]"},
    {"gather_slots", "src=real[b,n,c] index=index[b,e]<n dim=1 slots=S/2 length=?e"},
    {"gather_slots", "src=real[n,c] index=index[e,c]<n dim=0 slots=0"},
    {"gather_slots", "src=real[n,c] index=sorted[n+1]<e+1 slots=2 length=?e initial=?real[e,c]"},
    {"gather_slots", "src=real[b,n] index=offsets[b,n+1]<e slots=2 length=?e"},
    {"place_winners", "src=real[b,n,c] arg=index[b,n,c]<e+1@int64 dim=1 length=e"},
    {"take_winners", "src=real[b,e,c] arg=index[b,n,c]<e+1@int64 dim=1"},

    /* Sampling. */
    {"fps", "src=real[n,D] batch=?sorted[n]<b+1 batch_size=?b+1 ratio=positive[1]"},
    {"fps", "src=real[n,d+1] ptr=offsets[b+2]<n ratio=positive[b+1] draws=?unit[b+1]@float64"},
    {"fps_by_count", "src=real[n+1,d+1,A] count={k} draws=?unit[1]@float64"},
    {"fps_by_count", "src=real[n+9,3] ptr=offsets[B+1]<n+9 count=index[B]<k"},

    /* Voxels and graphs. */
    {"grid_cluster", "pos=real[n,D] size=positive[D] start=?unit[D] end=?positive[D]"},
    {"grid_cluster", "pos=real[n,d,A] size=positive[d*A]"},
    {GRAPHS, "col=index[e]<n row=index[e]<n num_nodes=n weight=?real[e] node_order=?order[n] "
             "sort=1 " WALKS},
    {GRAPHS, "col=index[e]<n row=sorted[e]<n num_nodes=?n edge_order=?order[e] p=1 q=1 "
             "draws=?unit[s,l]@float32 " WALKS},
    {GRAPHS, "col=index[e]<n rowptr=offsets[n+1]<e weight=?unit[e] node_order=?order[n] " WALKS},

    /* Neighbours. */
    {SEARCHES, "x=real[n,D] y=real[m,D] order=?order[n] " SEARCH},
    {SEARCHES, "x=real[n,d+1] y=real[m,d+1] order=?order[n] " SEARCH},
    {SEARCHES, "x=real[n,3] y=real[m,3] ptr_x=offsets[b+2]<n ptr_y=offsets[b+2]<m "
               "order=?order[n] " SEARCH},
    {"knn radius nearest",
     "x=real[n] y=real[m] batch_x=sorted[n]<B batch_y=sorted[m]<B batch_size=?B " SEARCH},
    {"knn_graph radius_graph", "x=real[n,D] batch=?sorted[n]<b+1 batch_size=?b+1 " SEARCH},
    {"knn_graph radius_graph", "x=real[n,d+1] ptr=?offsets[b+2]<n " SEARCH},

    /* Grouping. */
    {"grouping", "features=real[n,c] index=padded[m,k]<n"},
    {"grouping", "features=?real[n,c] index=padded[m,k]<n points=real[n,D] centers=real[m,D]"},
    {"grouping_backward", "grad=real[m,k,c+D-1] index=padded[m,k]<n rows=n dims=D-1"},
    {"subtraction subtraction_backward",
     "grad=real[m,k,c] centers=real[m,c] features=real[n,c] index=padded[m,k]<n rows=n"},
    {"interpolation interpolation_backward",
     "grad=real[m,c] features=real[n,c] index=padded[m,k]<n distances=unit[m,k] rows=n"},
    {"aggregation aggregation_backward",
     "position=?real[m,k,c] grad=real[m,c] features=real[n,c] weight=real[m,k,w+1] "
     "index=padded[m,k]<n"},
    {"aggregation aggregation_backward",
     "c:(w+1)*S position=?real[m,k,c] grad=real[m,c] features=real[n,c] weight=real[m,k,w+1] "
     "index=padded[m,k]<n"},
    {"attention_relation attention_relation_backward",
     "query=real[m,g,c] key=real[n,g,c] weight=?real[c] grad=real[e,g] target=index[e]<m "
     "source=index[e]<n"},
    {"attention_fusion",
     "value=real[n,g,c] weight=real[e,g] target=index[e]<m source=index[e]<n rows=?m"},
    {"dilate_neighbors", "index=padded[m,(k+1)*D]<n k=k+1 dilation=D-1"},
    {"offset_to_ptr", "offset=offsets[b]<n points=?n"},
    {"offset_to_ptr", "offset=sorted[b]<n@float32"},

    /* Deformable convolution. */
    {CONVOLUTIONS,
     GROUPS "axes=2 u:(y+2*P-2)/S+1 v:(x+2*R-2)/T+1 stride={S,T} padding={P-1,R-1} dilation={D,E} "
            "input=real[N,c,y+D*(K-1)+1,x+E*(L-1)+1] weight=real[m,c/G,K,L] kernel={K,L} "
            "offset=real[N,Q*K*L*2,u,v] mask=?real[N,Q*K*L,u,v] grad_output=real[N,m,u,v]"},
    {CONVOLUTIONS,
     "G:1 Q:1 " GROUPS "axes=2 stride={1,1} padding={1,1} dilation={1,1} weight=real[m,c,3,3] "
     "offset=real[n,18,y+1,x+1] input=real[n,c,y+1,x+1] mask=?real[n,9,y+1,x+1] "
     "grad_output=real[n,m,y+1,x+1]"},
    {CONVOLUTIONS,
     GROUPS "axes=3 u:z/S+1 stride={S,1,1} padding={1,0,0} dilation={1,D,1} "
            "offset=real[n,Q*9*K,u,y+1,X] input=real[n,c,z+1,y+1,X+K-1] weight=real[m,c/G,3,1,K] "
            "mask=?real[n,Q*3*K,u,y+1,X] grad_output=real[n,m,u,y+1,X]"},

    /* Shift. */
    {"shift shift_backward", "input=real[N,c,t,v] xpos=real[c] ypos=real[c] stride=S "
                             "grad_output=real[N,c,t/S,v] output=?real[N,c,t/S,v]"},
    {"shift shift_backward",
     "input=real[n,c,t,v] xpos=real[c] ypos=real[c] stride=1 grad_output=real[n,c,t,v]"},

    /* Detection. */
    {"ssd_priors", "image_size=300 feature_maps={a+1,B} steps=positive[2] min_sizes=positive[2] "
                   "max_sizes=positive[2] ratio_counts={R-1,S} aspect_ratios=positive[R-1+S]"},
    {"box_iou box_iou_backward", "grad=real[n,m] boxes1=boxes[n,4] boxes2=boxes[m,4]"},
    {"box_iou box_iou_backward", "grad=real[n,m] boxes1=real[n,4] boxes2=real[m,4]"},
    {"target_faults", "targets=boxes[b,g,5]<c+2 num_classes=c+2"},
    {"target_faults", "targets=real[b,g,5] num_classes=c+2"},
    {"match_priors", PRIORS "boxes=boxes[g,4] labels=index[g]<c+1 overlap_threshold=positive"},
    {"multibox_loss", "conf=real[b,p+1,c+2] loc=real[b,p+1,4] targets=boxes[b,g,5]<c+1 "
                      "overlap_threshold=positive selection=? " PRIORS},
    {"multibox_loss_backward",
     "conf=real[b,p+1,c+2] loc=real[b,p+1,4] targets=boxes[b,g,5]<c+1 grad_loc_loss=real[] "
     "grad_conf_loss=real[] selection=padded[b,p+1]<g+1@int32 " PRIORS},
    {"nms", "boxes=boxes[n,4] scores=real[n] idxs=?index[n]<g+1 iou_threshold=unit"},
    {"nms", "boxes=real[n,4] scores=unit[n] idxs=?real[n]@int16 iou_threshold=unit"},
    {"ssd_detect", "scores=unit[b,p+1,c+2] loc=real[b,p+1,4] top_k=k+1 conf_threshold=unit "
                   "nms_threshold=positive " PRIORS},
    {"gather", "src=real[n,c] index=index[m,c]<n dim=0"},
    {"gather", "src=real[a+1,n,c+B] index=index[a,m,c]<n dim=1"},
    {"gather", "src=real[a,n] index=index[a,m]<n dim=-1"},
};

const int recipe_count = sizeof recipes / sizeof *recipes;
